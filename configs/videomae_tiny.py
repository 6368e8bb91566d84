from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    config = recipes.pretrain("tiny")
    config.about = "A model small enough to train on a CPU in minutes. Derived."
    config.epochs = 400
    config.batch_size = 8
    config.data.frames = 8
    config.data.stride = 2
    config.data.size = 48
    config.model.patch = 8
    config.method.mask_ratio = 0.75
    config.optimizer.base_rate = 3.2e-2
    recipes.warm_up_for(config, share=0.1)
    config.log_every = 20
    config.checkpoint_every = 1000
    return config
