"""Runs an export in PyTorch, beside the model that it came from."""

import tempfile
from pathlib import Path

import jax
import numpy as np

from mae_jax.core.errors import UserError
from mae_jax.weights import files
from mae_jax.weights.export import export
from mae_jax.weights.load import load
from mae_jax.weights.model import Model

TOLERANCE = 1e-2  # rounding and the fixed epsilons stay far below it; a misplaced weight does not


def _in_transformers(model: Model, folder: Path, video: np.ndarray) -> tuple[jax.Array, np.ndarray]:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    name = files.read_json(folder / "config.json")["architectures"][0]
    options = {"add_pooling_layer": False} if name == "ViTModel" else {}
    peer, report = getattr(transformers, name).from_pretrained(
        folder, output_loading_info=True, **options
    )
    if faults := {kind: names for kind, names in report.items() if names}:
        raise UserError(f"transformers does not load the export whole: {faults}")
    encoder, method = model.architecture.encoder, model.architecture.autoencoder
    pixels = torch.tensor(_normalised(model, video))
    pixels = pixels[:, 0] if encoder.class_token else pixels
    if not method:
        out = peer(pixels)
        if model.labels:
            return model.logits(video), out.logits.detach().numpy()
        tokens = encoder.apply({"params": model.params["encoder"]}, video)
        return jax.numpy.asarray(tokens), out.last_hidden_state.detach().numpy()

    mask = method.prepare(jax.random.key(0)[None], {})["mask"]
    hidden = torch.tensor(np.isin(np.arange(encoder.tokens), mask.hidden))[None]
    if encoder.class_token:  # ViTMAE keeps the tokens with the least noise, and predicts them all
        peer.config.mask_ratio = 1 - (mask.visible.shape[1] + 0.5) / encoder.tokens
        logits = peer(pixels, noise=hidden.float()).logits[:, hidden[0]]
    else:
        logits = peer(pixels, hidden).logits
    return method.predict(model.params, jax.numpy.asarray(video), mask), logits.detach().numpy()


def _in_timm(model: Model, folder: Path, video: np.ndarray) -> tuple[jax.Array, np.ndarray]:
    import timm
    import torch

    peer = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    theirs = peer(torch.tensor(_normalised(model, video)[:, 0])).detach().numpy()
    return model.logits(video) if model.labels else model.features(video), theirs


def _normalised(model: Model, video: np.ndarray) -> np.ndarray:
    """float32 [B, T, C, H, W]."""
    encoder = model.architecture.encoder
    return np.moveaxis((video / 255 - encoder.mean) / encoder.std, -1, 2).astype(np.float32)


def largest_difference(model: Model, destination: Path, to: str) -> float:
    """On one seeded clip. A bare file is read back, and run through transformers or timm."""
    shape = (1, *model.architecture.inputs.shape)
    video = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    peer, run = ("timm", _in_timm) if to == "timm" else ("hf", _in_transformers)
    with tempfile.TemporaryDirectory() as scratch, jax.default_matmul_precision("highest"):
        folder = destination
        if to != peer or destination.is_file():
            folder = Path(scratch, "model")
            export(load(destination), folder, peer)
        try:
            ours, theirs = run(model, folder, video)
        except ImportError as error:
            raise UserError(f"--verify needs {error.name}: pip install {error.name}") from error
    return float(np.abs(np.asarray(ours) - theirs).max())
