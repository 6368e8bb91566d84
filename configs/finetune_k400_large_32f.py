from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    config = recipes.published_finetune(
        "large",
        "Kinetics-400",
        epochs=35,
        batch_size=128,
        base_rate=2e-3,
        layer_decay=0.75,
        top1=86.1,
    )
    config.about += " With 32 frames of 320x320. Derived from the 16-frame recipe."
    config.data.frames, config.data.size, config.data.short_side = 32, 320, 320
    config.remat = True
    return config
