from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    config = recipes.published("base", "HMDB51", epochs=4800, batch_size=192, top1=62.6)
    config.about += " Derived: the reference has no script for this recipe."
    return config
