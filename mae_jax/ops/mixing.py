"""Random erasing, Mixup and CutMix on float [..., T, H, W, C] clips."""

import jax
import jax.numpy as jnp


def _box(shape: tuple[int, ...], top_left: jax.Array, bottom_right: jax.Array) -> jax.Array:
    """bool [H, W, 1], for clips of this shape."""
    places = jnp.stack(jnp.mgrid[: shape[-3], : shape[-2]], axis=-1)
    return ((places >= top_left) & (places < bottom_right)).all(axis=-1, keepdims=True)


def erase(key: jax.Array, clip: jax.Array, mean: jax.Array, std: jax.Array) -> jax.Array:
    """Fills one box, the same in every frame, with noise of the data's mean and deviation."""
    keys, frame = jax.random.split(key, 4), jnp.array(clip.shape[-3:-1])
    area = jax.random.uniform(keys[0], minval=0.02, maxval=1 / 3) * frame.prod()
    aspect = 0.3 ** jax.random.uniform(keys[1], minval=-1, maxval=1)
    sides = jnp.round(jnp.sqrt(area * jnp.array([aspect, 1 / aspect]))).astype(jnp.int32)
    sides = jnp.minimum(sides, frame - 1)
    corner = jax.random.randint(keys[2], (2,), 0, frame - sides + 1)
    noise = mean + std * jax.random.normal(keys[3], clip.shape)
    return jnp.where(_box(clip.shape, corner, corner + sides), noise, clip)


def _mix_pair(
    key: jax.Array, clips: jax.Array, targets: jax.Array, mixup: float, cutmix: float
) -> tuple[jax.Array, jax.Array]:
    keys, frame = jax.random.split(key, 3), jnp.array(clips.shape[-3:-1])
    cut = jax.random.bernoulli(keys[0], 0.5 if mixup and cutmix else float(cutmix > 0))
    alpha = jnp.where(cut, cutmix, mixup)
    other = jax.random.beta(keys[1], alpha, alpha)  # the partner's share
    half = (frame * jnp.sqrt(other)).astype(jnp.int32) // 2
    centre = jax.random.randint(keys[2], (2,), 0, frame)
    shares = jnp.where(cut, _box(clips.shape, centre - half, centre + half), other)  # [H, W, 1]
    return clips + shares * (clips[::-1] - clips), targets + shares.mean() * (
        targets[::-1] - targets
    )


def mix(
    keys: jax.Array, clips: jax.Array, targets: jax.Array, mixup: float, cutmix: float
) -> tuple[jax.Array, jax.Array]:
    """Mixes rows 0 and 1, 2 and 3, and so on, so that no clip leaves its device.

    `mixup` and `cutmix` are the alphas of their Beta distributions; 0 turns one off.
    """
    keys, pairs, pair_targets = (x.reshape(-1, 2, *x.shape[1:]) for x in (keys, clips, targets))
    mixed = jax.vmap(_mix_pair, (0, 0, 0, None, None))(
        keys[:, 0], pairs, pair_targets, mixup, cutmix
    )
    return mixed[0].reshape(clips.shape), mixed[1].reshape(targets.shape)
