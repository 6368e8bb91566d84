from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    return recipes.published("large", "Kinetics-400", epochs=1600, batch_size=512, top1=85.2)
