"""Evaluators for masked autoencoders."""

import itertools
from collections.abc import Iterable

import numpy as np

from mae_jax.core.specs import Batch
from mae_jax.evaluators.base import Predict, Report, concatenate, predict_each_once

VIEWS = ("original", "masked", "reconstructed")


class HeldOutLoss:
    """The loss, beside that of predicting zeros. Each clip keeps its mask from call to call."""

    needs = "losses"

    def __call__(self, predict: Predict, batches: Iterable[Batch]) -> Report:
        rows = concatenate(predict_each_once(predict, batches))
        shares = rows["weight"] / max(rows["weight"].sum(), 1)
        return Report({name: float(rows[name] @ shares) for name in ("loss", "zero_loss")})


class Reconstructions:
    """For a few clips: a row of frames for each of the original, masked and reconstructed."""

    needs = "reconstruct"

    def __call__(self, predict: Predict, batches: Iterable[Batch]) -> Report:
        rows = next(predict_each_once(predict, itertools.islice(batches, 1)))
        views = np.stack([rows[view][:4] for view in VIEWS], axis=1)  # [clips, 3, T, H, W, C]
        views = views[:, :, :: -(-views.shape[2] // 8)]
        clips, _, _, height, _, channels = views.shape
        sheets = views.swapaxes(2, 3).reshape(clips, len(VIEWS) * height, -1, channels)
        return Report(images={"reconstruction": sheets})
