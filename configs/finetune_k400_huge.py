from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    return recipes.published_finetune(
        "huge",
        "Kinetics-400",
        epochs=50,
        batch_size=512,
        base_rate=1e-3,
        layer_decay=0.75,
        top1=86.6,
    )
