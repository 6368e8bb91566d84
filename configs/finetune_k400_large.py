from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    return recipes.published_finetune(
        "large",
        "Kinetics-400",
        epochs=35,
        batch_size=128,
        base_rate=2e-3,
        layer_decay=0.75,
        top1=85.2,
    )
