from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    config = recipes.published_finetune(
        "large",
        "Something-Something V2",
        epochs=30,
        batch_size=384,
        base_rate=5e-4,
        layer_decay=0.75,
        top1=75.4,
    )
    config.about += " With 32 frames. Derived from the ViT-B recipe."
    config.data.frames = 32
    config.remat = True
    return config
