from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    config = recipes.pretrain("base")
    config.about = "ViT-B on your own videos. Set epochs; rate and warm-up follow. Derived."
    config.epochs = 800
    config.batch_size = 64
    config.data.fps = 30.0  # mixed footage then moves at the speed that the stride assumes
    config.data.seconds_per_clip = 10.0  # the length of a Kinetics video
    config.optimizer.base_rate = 3e-4  # as published for the small datasets
    recipes.warm_up_for(config, share=0.05)
    return config
