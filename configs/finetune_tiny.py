from ml_collections import ConfigDict

from mae_jax import recipes


def get_config() -> ConfigDict:
    config = recipes.finetune("tiny")
    config.about = "Fine-tunes videomae_tiny's encoder on a CPU, with light augmentation. Derived."
    config.epochs = 60
    config.batch_size = 8
    config.data.frames = 8
    config.data.stride = 2
    config.data.size = 48
    config.data.validation = 0.1
    config.model.patch = 8
    config.method.min_area = 0.5
    config.method.flip = False
    config.method.randaugment_layers = 0
    config.method.erasing = 0.0
    config.method.mixup = 0.0
    config.method.cutmix = 0.0
    config.optimizer.base_rate = 3.2e-2
    recipes.warm_up_for(config, share=0.1)
    config.log_every = 20
    config.checkpoint_every = 200
    return config
