from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    return recipes.published_finetune(
        "small",
        "Something-Something V2",
        epochs=40,
        batch_size=384,
        base_rate=1e-3,
        layer_decay=0.7,
        top1=66.8,
    )
