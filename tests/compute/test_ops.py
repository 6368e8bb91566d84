import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mae_jax.core.specs import InputSpec
from mae_jax.data.geometry import whole_box_view
from mae_jax.ops import attention
from mae_jax.ops.masking import MASKS, count_hidden, draw_mask
from mae_jax.ops.patches import from_cubes, to_cubes
from mae_jax.ops.positions import sinusoid_table
from mae_jax.ops.resize import resize_crops


def test_position_table_has_the_reference_values():
    expected = [[0.8415, 0.5403, 0.8284], [0.6089, -0.7932, 0.0932]]
    np.testing.assert_allclose(sinusoid_table(1568, 768)[[1, 1567], :3], expected, atol=1e-4)


def test_cubes_round_trip():
    video = np.arange(2 * 4 * 8 * 12 * 3).reshape(2, 4, 8, 12, 3)
    cubes = to_cubes(video, 2, 4)
    np.testing.assert_array_equal(cubes[1, 10], video[1, 2:4, 4:8, 4:8].ravel())
    np.testing.assert_array_equal(from_cubes(cubes, (2, 2, 3), 2, 4), video)


@pytest.mark.parametrize(("ratio", "cells"), [(0.5, 98), (0.75, 147), (0.9, 176), (0.95, 186)])
def test_tube_counts_are_the_reference_ones(ratio, cells):
    assert count_hidden("tube", (8, 14, 14), ratio) == (cells, 196)


@settings(max_examples=15)
@given(st.sampled_from(MASKS), st.tuples(*[st.integers(1, 5)] * 3), st.floats(0.01, 0.99))
def test_masks_split_the_tokens_by_their_kind(kind, grid, ratio):
    mask = jax.jit(draw_mask, static_argnums=(1, 2, 3))(jax.random.key(0), kind, grid, ratio)
    visible, hidden = jax.device_get(mask)
    assert sorted([*visible, *hidden]) == list(range(np.prod(grid)))
    assert list(visible) == sorted(visible) and list(hidden) == sorted(hidden)
    slices = np.isin(np.arange(np.prod(grid)), hidden).reshape(grid[0], -1)
    units = {"tube": slices.T, "frame": slices, "random": slices.reshape(-1, 1)}[kind]
    assert (units == units[:, :1]).all()
    assert units[:, 0].sum() == int(ratio * len(units))


def test_every_cell_is_hidden_equally_often():
    keys = jax.random.split(jax.random.key(0), 4000)
    hidden = jax.vmap(lambda key: draw_mask(key, "tube", (2, 3, 4), 0.75).hidden)(keys)
    np.testing.assert_allclose(np.bincount(np.ravel(hidden)) / 4000, 0.75, atol=0.03)


def resize(canvas, sizes, side, dtype):
    spec = InputSpec(1, 1, side, side)
    compiled = jax.jit(resize_crops, static_argnums=(2, 3))
    return np.asarray(compiled(canvas, whole_box_view(sizes, spec), spec, dtype))


def test_resize_matches_pillow_and_is_the_same_in_bfloat16():
    canvas = np.random.default_rng(0).integers(0, 256, (4, 1, 320, 320, 3), np.uint8)
    sizes = np.array([(320, 280), (211, 240), (224, 224), (100, 37)], np.int32)
    out = resize(canvas, sizes, 224, jnp.float32)
    np.testing.assert_array_equal(out, resize(canvas, sizes, 224, jnp.bfloat16))
    for ours, (frame,), (height, width) in zip(out, canvas, sizes, strict=True):
        pillow = Image.fromarray(frame[:height, :width]).resize((224, 224), Image.BILINEAR)
        error = np.abs(ours[0].astype(int) - np.asarray(pillow))
        assert error.max() <= 2 and error.mean() < 0.35  # on noise, the hardest case


def test_resize_keeps_flat_areas_flat():
    canvas = np.zeros((1, 1, 50, 50, 1), np.uint8)
    canvas[:, :, :47, :31] = 251
    assert (resize(canvas, np.array([[47, 31]]), 32, jnp.bfloat16) == 251).all()


def errors_against_pytorch(function, queries, keys, dtype=jnp.float32):
    """The relative error of the output and of the three gradients, against float64."""
    rng = np.random.default_rng(0)
    q, k, v, cotangent = (
        jnp.asarray(rng.normal(size=(2, n, 2, 64)), dtype) for n in (queries, keys, keys, queries)
    )

    @jax.jit
    def both_passes(q, k, v, cotangent):
        out, backward = jax.vjp(function, q, k, v)
        return out, *backward(cotangent)

    *inputs, cotangent64 = (torch.tensor(np.float64(x)) for x in (q, k, v, cotangent))
    heads_first = [x.requires_grad_().transpose(1, 2) for x in inputs]
    out = torch.nn.functional.scaled_dot_product_attention(*heads_first).transpose(1, 2)
    expected = [out.detach(), *torch.autograd.grad(out, inputs, cotangent64)]
    pairs = zip(both_passes(q, k, v, cotangent), expected, strict=True)
    return [np.linalg.norm(np.float64(a) - b.numpy()) / b.norm().item() for a, b in pairs]


LENGTHS = pytest.mark.parametrize(("queries", "keys"), [(160, 160), (261, 333), (1408, 1568)])


@LENGTHS
@pytest.mark.parametrize("kernel", ["plain", "per_head"])
def test_xla_attention_matches_pytorch(kernel, queries, keys):
    function = functools.partial(attention.attention, kernel=kernel)
    assert max(errors_against_pytorch(function, queries, keys)) < 1e-5


@LENGTHS
def test_the_tpu_kernel_matches_pytorch_when_interpreted(queries, keys):
    with jax.default_device(jax.devices("cpu")[0]):
        function = functools.partial(attention.splash, interpret=True)
        assert max(errors_against_pytorch(function, queries, keys)) < 1e-5


@LENGTHS
def test_this_devices_bfloat16_kernel_matches_pytorch(queries, keys):
    kernel = attention.best_kernel(jax.devices()[0], jnp.bfloat16)
    assert kernel == {"cpu": "per_head", "gpu": "cudnn", "tpu": "splash"}[jax.default_backend()]
    function = functools.partial(attention.attention, kernel=kernel)
    assert max(errors_against_pytorch(function, queries, keys, jnp.bfloat16)) < 1e-2
