"""A very small VideoMAE, and batches for it."""

import jax
import numpy as np

from mae_jax.core.mesh import make_mesh
from mae_jax.methods.videomae import VideoMAE
from mae_jax.models.compute import Compute
from mae_jax.models.vit import ViT
from mae_jax.training.optimizer import AdamW
from mae_jax.training.step import Step
from mae_jax.training.trainer import Trainer


def videomae(encoder=None, compute=None, **settings):
    sizes = {"width": 64, "depth": 1, "heads": 2, "frames": 4, "image_size": (16, 24), "patch": 8}
    vit = ViT(**sizes | (encoder or {}), compute=compute or Compute())
    defaults = {"decoder_width": 32, "decoder_depth": 2, "decoder_heads": 2, "mask_ratio": 0.7}
    return VideoMAE(encoder=vit, **defaults | settings)


def trainer(method=None, devices=None, fsdp=1, accumulation=1, steps=4, batch_size=16):
    method = method or videomae()
    step = Step(method, AdamW(3e-3), steps, accumulation=accumulation)
    mesh = make_mesh(fsdp, devices or jax.devices()[:1])
    return Trainer(step, method.inputs(2), batch_size, mesh)


def clips(spec, rows, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (rows, *spec.shape), np.uint8)


def batch(trainer, seed=0):
    rows = trainer.batch_size
    return {"video": clips(trainer.spec, rows, seed), "label": np.arange(rows, dtype=np.int32) % 2}


def train(trainer, make_batch=batch):
    """Runs every step, and returns the losses and the last state."""
    with jax.set_mesh(trainer.mesh):
        state, losses = trainer.init(), []
        for step in range(trainer.step.total_steps):
            state, metrics = trainer.update(state, trainer.to_devices(make_batch(trainer, step)))
            losses.append(float(metrics["loss"]))
    return np.array(losses), jax.device_get(state)
