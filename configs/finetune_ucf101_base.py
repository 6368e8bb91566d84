from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    return recipes.published_finetune(
        "base", "UCF101", epochs=100, batch_size=128, base_rate=5e-4, layer_decay=0.7, top1=91.3
    )
