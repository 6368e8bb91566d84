"""The one vision transformer."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from mae_jax.core.errors import require, require_positive
from mae_jax.models.compute import Compute
from mae_jax.models.transformer import Style, block, linear, torch_default
from mae_jax.ops.patches import take_tokens, to_cubes
from mae_jax.ops.positions import Grid, fixed_positions

_token_init = nn.initializers.normal(0.02)


class ViT(nn.Module):
    """Joint space-time attention over cubes of tubelet x patch x patch pixels.

    It normalises its own input, so the pixel statistics travel with the architecture.
    """

    width: int
    depth: int
    heads: int
    frames: int = 16
    image_size: tuple[int, int] = (224, 224)  # height, width
    patch: int = 16
    tubelet: int = 2
    mlp_ratio: float = 4.0
    epsilon: float = 1e-6
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)  # of each channel, on a scale of 0 to 1
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    final_norm: bool = True
    init_std: float | None = None
    table_grid: Grid | None = None  # the grid that fixed positions are resized from, if another
    # Weights from image models have all three of these:
    class_token: bool = False
    learned_positions: bool = False
    key_bias: bool = False
    compute: Compute = Compute()

    @property
    def channels(self) -> int:
        return len(self.mean)

    @property
    def grid(self) -> Grid:
        height, width = self.image_size
        return self.frames // self.tubelet, height // self.patch, width // self.patch

    @property
    def tokens(self) -> int:
        return math.prod(self.grid)

    @property
    def prefix(self) -> int:
        """Class tokens. With one for each time slice, a still clip is encoded as its image is."""
        return self.grid[0] if self.class_token else 0

    @property
    def style(self) -> Style:
        return Style(
            self.heads, self.mlp_ratio, self.epsilon, self.compute, self.key_bias, self.init_std
        )

    @nn.nowrap
    def check(self) -> None:
        """Refuses settings that cannot work, by their names in a config."""
        sizes = ("width", "depth", "heads", "patch", "tubelet", "mlp_ratio")
        require_positive("model.", **{name: getattr(self, name) for name in sizes})
        require(
            self.width % self.heads == 0,
            f"model.heads={self.heads} must divide model.width={self.width}.",
        )
        require(
            self.frames % self.tubelet == 0,
            f"data.frames={self.frames} must be a multiple of model.tubelet={self.tubelet}.",
        )
        require(
            all(side % self.patch == 0 for side in self.image_size),
            f"data.height and data.width, {self.image_size}, must be multiples of "
            f"model.patch={self.patch}.",
        )

    @nn.compact
    def __call__(
        self, video: jax.Array, keep: jax.Array | None = None, scales: jax.Array | None = None
    ) -> jax.Array:
        """[B, T, H, W, C] pixels from 0 to 255 -> [B, prefix + N, width] tokens.

        With `keep` [B, K], only those K cubes are embedded. `scales` [B, depth, 2] is drop path.
        """
        expected = (self.frames, *self.image_size, self.channels)
        require(
            video.shape[1:] == expected,
            f"The model takes clips of shape [batch, *{expected}], not {video.shape}.",
        )
        cubes = to_cubes(video, self.tubelet, self.patch)
        if self.learned_positions:
            positions = jnp.asarray(self.param("positions", _token_init, (self.tokens, self.width)))
        else:
            positions = jnp.asarray(fixed_positions(self.grid, self.width, self.table_grid))
        if keep is not None:
            cubes, positions = take_tokens(cubes, keep), positions[keep]

        size = cubes.shape[-1]
        mean, std = (np.resize(np.array(stat, np.float32), size) for stat in (self.mean, self.std))
        init, dtype = torch_default(size), self.compute.dtype
        embed = linear("embed", self.width, self.compute, kernel_init=init, bias_init=init)
        x = (embed((cubes.astype(jnp.float32) / 255 - mean) / std) + positions).astype(dtype)

        if self.class_token:
            parts = ("class_token", "class_position")
            token = sum(self.param(name, _token_init, (self.width,)) for name in parts)
            x = jnp.concatenate([jnp.full((len(x), self.prefix, self.width), token, dtype), x], 1)

        for i in range(self.depth):
            x = block(i, self.style)(x, None if scales is None else scales[:, i])
        return self.style.norm("norm")(x) if self.final_norm else x
