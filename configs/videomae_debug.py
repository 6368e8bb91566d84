from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    config = recipes.pretrain("small")
    config.about = "A short ViT-S run for one GPU. Switches: debug.nans, debug.no_jit. Derived."
    config.steps = 100
    config.batch_size = 8
    config.log_every = 1
    config.checkpoint_every = 50
    config.eval_clips = 16
    return config
