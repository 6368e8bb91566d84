from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    return recipes.published("base", "UCF101", epochs=3200, batch_size=192, top1=91.3)
