"""The one attention function, and its kernels. All arrays are [B, tokens, heads, head size]."""

import functools

import jax
import jax.numpy as jnp

from mae_jax.core.mesh import per_device

KERNELS = ("plain", "per_head", "cudnn", "splash")
_LANES = 128  # a TPU block is a multiple of this many tokens
_SHORT = 256  # up to this many keys the scores are small, and tiling them gains nothing


def best_kernel(device: jax.Device, dtype: jax.typing.DTypeLike) -> str:
    """The kernel to use on `device`. It is chosen in Python: cuDNN cannot even trace elsewhere."""
    if device.platform == "gpu":
        has_flash = "NVIDIA" in device.device_kind and float(device.compute_capability) >= 8
        return "cudnn" if has_flash and dtype == jnp.bfloat16 else "plain"
    return {"tpu": "splash", "cpu": "per_head"}.get(device.platform, "plain")


def attention(q: jax.Array, k: jax.Array, v: jax.Array, kernel: str = "plain") -> jax.Array:
    """softmax(q k^T / sqrt(head size)) v, with the softmax in float32.

    There may be fewer queries than keys. Shapes that `kernel` does not suit take the plain form.
    """
    keys, head_size = k.shape[1], k.shape[3]
    if kernel == "cudnn" and head_size % 8 == 0 and head_size <= 128:
        return per_device(_cudnn)(q, k, v)
    if kernel == "splash" and keys > _SHORT:
        return per_device(splash)(q, k, v)
    if kernel == "per_head" and keys > _SHORT:
        return per_device(_per_head)(q, k, v)
    return _plain(q, k, v)


def _attend(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    """On [..., tokens, head size]."""
    scores = jnp.einsum("...qd,...kd->...qk", q, k, preferred_element_type=jnp.float32)
    return jax.nn.softmax(scores * q.shape[-1] ** -0.5).astype(v.dtype) @ v


def _plain(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    return _attend(*(x.swapaxes(1, 2) for x in (q, k, v))).swapaxes(1, 2)


def _per_head(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    """One head at a time, recomputed in the backward pass, so its scores stay in the CPU cache."""
    batch, queries, heads, size = q.shape
    flat = [x.swapaxes(1, 2).reshape(batch * heads, -1, size) for x in (q, k, v)]
    out = jax.lax.map(lambda head: jax.checkpoint(_attend)(*head), flat)
    return out.reshape(batch, heads, queries, size).swapaxes(1, 2)


_cudnn = functools.partial(jax.nn.dot_product_attention, implementation="cudnn")


def _tile(length: int) -> tuple[int, int]:
    """A block size, and `length` rounded up to it: the largest block that pads by under 15%."""
    for block in (4 * _LANES, 3 * _LANES, 2 * _LANES, _LANES):
        padded = -(-length // block) * block
        if padded < 1.15 * length:
            break
    return block, padded


def splash(q: jax.Array, k: jax.Array, v: jax.Array, interpret: bool = False) -> jax.Array:
    """The Pallas kernel for TPUs. `interpret` runs it on any device, for tests."""
    from jax.experimental.pallas.ops.tpu import splash_attention as pallas

    _, queries, heads, size = q.shape
    keys = k.shape[1]
    (q_block, q_padded), (k_block, k_padded) = _tile(queries), _tile(keys)
    kernel = pallas.make_splash_mha_single_device(
        pallas.MultiHeadMask([pallas.FullMask((q_padded, k_padded))] * heads),
        block_sizes=pallas.BlockSizes(
            block_q=q_block,
            block_kv=k_block,
            block_q_dkv=q_block,
            block_kv_dkv=k_block,
            use_fused_bwd_kernel=True,
        ),
        interpret=interpret,
    )
    # Padded keys get a segment of their own. Padded queries see real keys, and are cut off below.
    segments = pallas.SegmentIds(
        q=jnp.zeros(q_padded, jnp.int32), kv=(jnp.arange(k_padded) >= keys).astype(jnp.int32)
    )

    def pad(x: jax.Array, length: int) -> jax.Array:
        return jnp.pad(x.swapaxes(1, 2), ((0, 0), (0, 0), (0, length - x.shape[1]), (0, 0)))

    out = jax.vmap(functools.partial(kernel, segment_ids=segments))(
        pad(q * size**-0.5, q_padded), pad(k, k_padded), pad(v, k_padded)
    )
    return out[:, :, :queries].swapaxes(1, 2)
