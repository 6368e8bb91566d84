"""Fits loaded weights to other clips: inflates image models, and resizes position tables."""

import dataclasses

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from mae_jax.core.errors import require, require_choice, require_positive
from mae_jax.ops.positions import resize_table
from mae_jax.weights.model import Model


def reshape(
    model: Model,
    frames: int,
    image_size: tuple[int, int],
    tubelet: int = 2,
    positions: str = "interpolate",
) -> Model:
    """`tubelet` is for an image model that becomes a video model.

    Fixed positions can be interpolated or, as the reference does, rebuilt for the new length.
    """
    require_choice("positions", positions, ("interpolate", "rebuild"))
    require_positive(num_frames=frames, image_size=min(image_size))
    old = model.architecture.encoder
    inflating = old.frames == 1 and frames > 1
    new = old.clone(
        frames=frames, image_size=image_size, tubelet=tubelet if inflating else old.tubelet
    )
    require(
        frames % new.tubelet == 0 and not any(side % new.patch for side in image_size),
        f"{frames} frames of {image_size} do not divide into cubes of {new.tubelet} frames and "
        f"{new.patch} pixels.",
    )
    made_for = old.table_grid or old.grid
    new = new.clone(
        table_grid=made_for if positions == "interpolate" and made_for != new.grid else None
    )

    flat = flatten_dict(model.params, sep="/")
    for path in flat.keys() & {"encoder/positions", "decoder/positions"}:
        flat[path] = resize_table(flat[path], old.grid, new.grid)
    if inflating:  # a still clip then embeds exactly as its image, and is predicted as it
        flat["encoder/embed/kernel"] = np.tile(flat["encoder/embed/kernel"] / tubelet, (tubelet, 1))
        for path in flat.keys() & {"decoder/head/kernel", "decoder/head/bias"}:
            flat[path] = np.tile(flat[path], tubelet)
    return Model(
        dataclasses.replace(model.architecture, encoder=new), unflatten_dict(flat, sep="/")
    )
