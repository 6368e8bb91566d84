from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    return recipes.published_finetune(
        "base",
        "Kinetics-400",
        epochs=75,
        batch_size=384,
        base_rate=5e-4,
        layer_decay=0.75,
        top1=81.5,
    )
