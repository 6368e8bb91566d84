"""The settings that configs share. docs/configs.md describes each key."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder


def _shared(size: str) -> ConfigDict:
    config = ConfigDict()
    config.about = ""
    config.seed = 0
    config.epochs = 800
    config.steps = placeholder(int)  # replaces `epochs`; the warm-up keeps its share of the run
    config.batch_size = 256  # over all devices and all accumulated micro-batches
    config.accumulation = 1
    config.init = placeholder(str)  # any model that `load` opens; it decides the architecture
    config.positions = "interpolate"  # or "rebuild": how its fixed positions fit other clips

    config.data = data = ConfigDict()
    data.path = placeholder(str)
    data.split = "train"
    data.fraction = 1.0  # of that split, evenly from each class
    data.eval_split = "auto"  # validation, else test, else none
    data.frames = 16
    data.stride = 4
    data.size = 224
    data.height = data.get_oneway_ref("size")
    data.width = data.get_oneway_ref("size")
    data.channels = 3
    data.mean = ()  # of each channel, from 0 to 1; empty means ImageNet's
    data.std = ()
    data.seconds_per_clip = 0.0  # above 0, an epoch samples long videos more often
    # For plain videos, which are prepared on first use:
    data.short_side = placeholder(int)  # by default 320 for every 224 of the model's size
    data.fps = placeholder(float)
    data.validation = 0.05

    config.model = model = ConfigDict()
    model.size = size
    model.width = placeholder(int)  # these three and the decoder's follow `size` unless set
    model.depth = placeholder(int)
    model.heads = placeholder(int)
    model.patch = 16
    model.tubelet = 2

    config.optimizer = optimizer = ConfigDict()
    optimizer.base_rate = 1.5e-4  # both rates are for a batch of 256, and scale with the batch
    optimizer.final_base_rate = 1e-5
    optimizer.warmup_epochs = 40.0
    optimizer.weight_decay = 0.05
    optimizer.betas = (0.9, 0.95)
    optimizer.clip_norm = placeholder(float)

    config.precision = "auto"  # bfloat16 on accelerators, float32 on CPUs
    config.attention = "auto"
    config.remat = False
    config.fsdp = 1

    config.log_every = 50
    config.checkpoint_every = 1000
    config.eval_every = config.get_oneway_ref("checkpoint_every")  # 0 for never
    config.eval_clips = 2048
    config.keep_last = 3
    config.keep_steps = ()  # milestones: saved at these steps, and never removed
    config.profile = False

    config.debug = ConfigDict({"nans": False, "no_jit": False})
    return config


def pretrain(size: str = "base") -> ConfigDict:
    """VideoMAE pre-training, with the values that all published recipes share."""
    config = _shared(size)
    config.method = method = ConfigDict()
    method.kind = "videomae"
    method.mask = "tube"
    method.mask_ratio = 0.9
    method.criterion = "mse"
    method.target = "clip"
    method.normalize_target = True
    method.decoder_width = placeholder(int)
    method.decoder_depth = placeholder(int)
    method.decoder_heads = placeholder(int)
    return config


def finetune(size: str = "base") -> ConfigDict:
    """Classification, with the values that all published recipes share."""
    config = _shared(size)
    config.epochs = 100
    config.model.final_norm = False  # the head has its own, after pooling
    config.model.init_std = 0.02
    config.optimizer.base_rate = 5e-4
    config.optimizer.final_base_rate = 1e-6
    config.optimizer.warmup_epochs = 5.0
    config.optimizer.betas = (0.9, 0.999)
    config.eval_clips = 50_000

    config.method = method = ConfigDict()
    method.kind = "classify"
    method.sampling = "dense"
    method.repeats = 1
    method.min_area = 0.08
    method.flip = True
    method.randaugment_layers = 4
    method.randaugment_magnitude = 7.0
    method.erasing = 0.25
    method.mixup = 0.8
    method.cutmix = 1.0
    method.smoothing = 0.1
    method.drop_path = 0.1
    method.head_dropout = 0.0
    method.layer_decay = placeholder(float)  # 0.75 from loaded weights, 1 from scratch
    return config


def warm_up_for(config: ConfigDict, share: float) -> None:
    """Makes the warm-up a share of the run, however long the run is set to be."""
    del config.optimizer.warmup_epochs
    config.optimizer.warmup_epochs = config.get_oneway_ref("epochs").to_float() * share


def published(size: str, dataset: str, *, epochs: int, batch_size: int, top1: float) -> ConfigDict:
    """A recipe from the VideoMAE paper. `top1` is its accuracy in %, after fine-tuning."""
    stride, mask_ratio, base_rate = {
        "Kinetics-400": (4, 0.9, 1.5e-4),
        "Something-Something V2": (2, 0.9, 1.5e-4),
        "UCF101": (4, 0.75, 3e-4),
        "HMDB51": (2, 0.75, 3e-4),
    }[dataset]
    config = pretrain(size)
    config.about = (
        f"ViT-{size[0].upper()} on {dataset}: {epochs} epochs, "
        f"global batch {batch_size}. Published top-1 after fine-tuning: {top1}%."
    )
    config.epochs, config.batch_size = epochs, batch_size
    config.data.stride, config.data.validation = stride, 0.0
    config.method.mask_ratio = mask_ratio
    config.optimizer.base_rate = base_rate
    return config


def published_finetune(
    size: str,
    dataset: str,
    *,
    epochs: int,
    batch_size: int,
    base_rate: float,
    layer_decay: float,
    top1: float,
) -> ConfigDict:
    """A fine-tuning recipe from the VideoMAE paper, for weights pre-trained on the same data."""
    config = finetune(size)
    config.about = (
        f"Fine-tunes ViT-{size[0].upper()} on {dataset}: {epochs} epochs, "
        f"{batch_size} videos a step. Published top-1: {top1}%."
    )
    config.epochs, config.batch_size, config.data.validation = epochs, batch_size, 0.0
    config.optimizer.base_rate = base_rate
    config.method.layer_decay, config.method.repeats = layer_decay, 2
    if dataset == "Something-Something V2":  # left and right are part of its labels
        config.method.sampling, config.method.flip = "segments", False
    if size == "huge" or dataset in ("UCF101", "HMDB51"):
        config.method.drop_path, config.method.head_dropout = 0.2, 0.5
        config.optimizer.final_base_rate = 1e-5
    if dataset == "HMDB51":
        config.data.stride, config.optimizer.final_base_rate = 2, 1e-6
    return config
