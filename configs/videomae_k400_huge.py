from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    return recipes.published("huge", "Kinetics-400", epochs=1600, batch_size=1024, top1=86.6)
