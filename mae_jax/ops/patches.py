"""Between clips and sequences of space-time cubes."""

import jax
import jax.numpy as jnp


def to_cubes(video: jax.Array, tubelet: int, patch: int) -> jax.Array:
    """[B, T, H, W, C] -> [B, N, tubelet * patch * patch * C], both in row-major order."""
    batch, frames, height, width, channels = video.shape
    grid = (frames // tubelet, height // patch, width // patch)
    cubes = video.reshape(batch, grid[0], tubelet, grid[1], patch, grid[2], patch * channels)
    return cubes.transpose(0, 1, 3, 5, 2, 4, 6).reshape(batch, grid[0] * grid[1] * grid[2], -1)


def from_cubes(cubes: jax.Array, grid: tuple[int, int, int], tubelet: int, patch: int) -> jax.Array:
    """The inverse of `to_cubes`."""
    batch = cubes.shape[0]
    video = cubes.reshape(batch, *grid, tubelet, patch, -1).transpose(0, 1, 4, 2, 5, 3, 6)
    return video.reshape(batch, grid[0] * tubelet, grid[1] * patch, grid[2] * patch, -1)


def take_tokens(tokens: jax.Array, indices: jax.Array) -> jax.Array:
    """[B, N, D], [B, K] -> [B, K, D], without moving rows between devices."""
    return jax.vmap(lambda row, chosen: row.at[chosen].get(mode="promise_in_bounds"))(
        tokens, indices
    )


def put_tokens(tokens: jax.Array, indices: jax.Array, values: jax.Array) -> jax.Array:
    """[B, N, D] with the [B, K] `indices` set to `values`, which broadcast to [B, K, D]."""
    values = jnp.broadcast_to(values, (*indices.shape, tokens.shape[-1])).astype(tokens.dtype)
    return jax.vmap(lambda row, chosen, new: row.at[chosen].set(new))(tokens, indices, values)
