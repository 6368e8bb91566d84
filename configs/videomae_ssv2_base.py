from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    return recipes.published(
        "base", "Something-Something V2", epochs=2400, batch_size=2048, top1=70.8
    )
