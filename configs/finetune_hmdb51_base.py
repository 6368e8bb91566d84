from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    config = recipes.published_finetune(
        "base", "HMDB51", epochs=50, batch_size=128, base_rate=1e-3, layer_decay=0.7, top1=62.6
    )
    config.about += " Derived: the reference has no script for this recipe."
    return config
