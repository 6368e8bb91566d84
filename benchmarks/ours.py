"""mae_jax's side of the step comparison. Needs no TensorFlow."""

import jax
import numpy as np

from benchmarks.timing import CLASSES, Result, peak_host_bytes, time_repeats
from mae_jax.core import environment
from mae_jax.core.mesh import make_mesh
from mae_jax.methods.base import Method
from mae_jax.methods.classify import Classify
from mae_jax.methods.videomae import VideoMAE
from mae_jax.models.compute import Compute
from mae_jax.models.sizes import SIZES
from mae_jax.models.vit import ViT
from mae_jax.training.flops import flops_per_clip, peak_flops
from mae_jax.training.optimizer import AdamW
from mae_jax.training.step import Step
from mae_jax.training.trainer import Trainer


def make_trainer(task: str, size: str, batch: int, precision: str) -> Trainer:
    environment.reuse_freed_memory()
    device, named = jax.devices()[0], SIZES[size]._asdict()
    dimensions = {key: named.pop(key) for key in ("width", "depth", "heads")}
    encoder = ViT(**dimensions, compute=Compute.for_device(device, precision))
    method: Method = VideoMAE(encoder=encoder, **named)
    if task != "pretrain":
        method = Classify(encoder=encoder.clone(final_norm=False), classes=CLASSES)
    step = Step(method, AdamW(1e-4), total_steps=1000)
    return Trainer(step, method.inputs(stride=4), batch, make_mesh(devices=[device]))


def step(task: str, size: str, batch: int, precision: str, calls: int, repeats: int) -> Result:
    """From uint8 clips on the device to updated weights or, for "forward", to class scores."""
    trainer = make_trainer(task, size, batch, precision)
    device = jax.devices()[0]
    video = np.random.default_rng(0).integers(0, 256, (batch, *trainer.spec.shape), np.uint8)
    with jax.set_mesh(trainer.mesh):
        state, out = trainer.init(), None
        clips = trainer.to_devices({"video": video, "label": np.zeros(batch, np.int32)})
        if task == "forward":
            variables, score = state.variables, jax.jit(trainer.step.method.predictors()["scores"])
            extras, state = {}, state._replace(moments=None)
        else:
            flops = flops_per_clip(trainer.step, trainer.spec, state.variables)
            extras = {"flops_per_clip": flops, "peak_flops": peak_flops(trainer.mesh)}

        def work() -> None:
            nonlocal state, out
            state, out = (
                (state, score(variables, None, clips))
                if task == "forward"
                else trainer.update(state, clips)
            )

        result = time_repeats(
            work, lambda: jax.block_until_ready((state, out)), batch, calls, repeats
        )
    assert state.first_bad_step == 0, "the loss was not finite"
    on_device = (device.memory_stats() or {}).get("peak_bytes_in_use")
    return (
        result
        | extras
        | {
            "peak_bytes": peak_host_bytes() if device.platform == "cpu" else on_device,
            "device": device.device_kind,
            "versions": {"jax": jax.__version__},
        }
    )
