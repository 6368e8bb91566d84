from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    return recipes.published("base", "Kinetics-400", epochs=1600, batch_size=2048, top1=81.5)
