"""mae_jax's side of the step comparison. Needs no TensorFlow."""

import jax
import numpy as np

from benchmarks.timing import Result, peak_host_bytes, time_repeats
from mae_jax.core import environment
from mae_jax.core.mesh import make_mesh
from mae_jax.methods.videomae import VideoMAE
from mae_jax.models.compute import Compute
from mae_jax.models.sizes import SIZES
from mae_jax.models.vit import ViT
from mae_jax.training.flops import flops_per_clip, peak_flops
from mae_jax.training.optimizer import AdamW
from mae_jax.training.step import Step
from mae_jax.training.trainer import Trainer


def make_trainer(size: str, batch: int, precision: str) -> Trainer:
    environment.reuse_freed_memory()
    device, named = jax.devices()[0], SIZES[size]
    method = VideoMAE(
        encoder=ViT(*named[:3], compute=Compute.for_device(device, precision)),
        decoder_width=named.decoder_width,
        decoder_depth=named.decoder_depth,
        decoder_heads=named.decoder_heads,
    )
    step = Step(method, AdamW(1e-4), total_steps=1000)
    return Trainer(step, method.inputs(stride=4), batch, make_mesh(devices=[device]))


def step(size: str, batch: int, precision: str, calls: int, repeats: int) -> Result:
    """From uint8 clips on the device to updated weights."""
    trainer = make_trainer(size, batch, precision)
    device = jax.devices()[0]
    video = np.random.default_rng(0).integers(0, 256, (batch, *trainer.spec.shape), np.uint8)
    with jax.set_mesh(trainer.mesh):
        state = trainer.init()
        clips = trainer.to_devices({"video": video, "label": np.zeros(batch, np.int32)})
        flops = flops_per_clip(trainer.step, trainer.spec, state.variables)

        def work() -> None:
            nonlocal state
            state, _ = trainer.update(state, clips)

        result = time_repeats(work, lambda: jax.block_until_ready(state), batch, calls, repeats)
    assert state.first_bad_step == 0, "the loss was not finite"
    on_device = (device.memory_stats() or {}).get("peak_bytes_in_use")
    return result | {
        "peak_bytes": peak_host_bytes() if device.platform == "cpu" else on_device,
        "flops_per_clip": flops,
        "peak_flops": peak_flops(trainer.mesh),
        "device": device.device_kind,
        "versions": {"jax": jax.__version__},
    }
