from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    config = recipes.finetune("base")
    config.about = "Fine-tunes on your own labels. The classes come from the data. Derived."
    config.epochs = 50
    config.batch_size = 16
    config.data.fps = 30.0
    config.data.validation = 0.1
    config.method.flip = False  # turn it on if left and right do not matter to your labels
    config.optimizer.base_rate = 2e-3
    recipes.warm_up_for(config, share=0.1)
    config.checkpoint_every = 250
    return config
