import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from mae_jax.core.errors import UserError
from mae_jax.methods.base import Clock
from mae_jax.models.compute import Compute
from mae_jax.models.transformer import layer_norm
from mae_jax.ops.patches import put_tokens, to_cubes
from tests.compute import small

KEYS = jax.random.split(jax.random.key(0), 2)
CLOCK = Clock(jnp.int32(0), 1)


def start(method, video=None):
    video = small.clips(method.inputs(2), 2) if video is None else video
    batch = method.prepare(KEYS, {"video": video})
    return jax.jit(method.init)(KEYS[0], batch), batch


@pytest.mark.parametrize(
    ("criterion", "peer"),
    [("mse", "mse_loss"), ("l1", "l1_loss"), ("smooth_l1", "smooth_l1_loss")],
)
def test_criteria_match_pytorch(criterion, peer):
    method = small.videomae(criterion=criterion)
    variables, batch = start(method)
    guesses = method.predict(variables.params, batch["video"], batch["mask"])
    pair = (torch.tensor(np.array(x)) for x in (guesses, method.targets(**batch)))
    expected = getattr(torch.nn.functional, peer)(*pair).item()
    assert method.loss(variables, batch, CLOCK).loss == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("mask", ["tube", "random", "frame"])
def test_no_hidden_pixel_reaches_the_prediction(mask):
    method = small.videomae(mask=mask)
    variables, batch = start(method)
    painted = method.predictors()["reconstruct"](variables, KEYS, batch)
    np.testing.assert_array_equal(painted["original"], batch["video"])
    greyed = put_tokens(to_cubes(batch["video"], 2, 8), batch["mask"].hidden, jnp.uint8(127))
    np.testing.assert_array_equal(to_cubes(painted["masked"], 2, 8), greyed)
    np.testing.assert_array_equal(
        method.predict(variables.params, painted["masked"], batch["mask"]),
        method.predict(variables.params, batch["video"], batch["mask"]),
    )


@pytest.mark.parametrize(
    ("target", "scored"),
    [("clip", [0, 1, 2, 3]), ("center_frame", [2]), ("double_frames", list(range(8)))],
)
def test_each_target_scores_its_own_frames(target, scored):
    method = small.videomae(target=target, normalize_target=False, criterion="l1")
    spec = method.inputs(2)
    assert spec.frames * spec.stride == 8
    brightness = 3 * np.arange(spec.frames, dtype=np.uint8) ** 2
    video = np.broadcast_to(brightness[:, None, None, None], (2, *spec.shape))
    variables, batch = start(method, video)
    losses = method.predictors()["losses"](variables, KEYS, batch)
    np.testing.assert_allclose(losses["zero_loss"], brightness[scored].mean() / 255, rtol=1e-5)
    painted = method.predictors()["reconstruct"](variables, KEYS, batch)
    np.testing.assert_array_equal(painted["original"], video[:, scored])


def test_the_encoder_sees_every_other_frame_of_a_doubled_target():
    method = small.videomae(target="double_frames")
    variables, batch = start(method)
    changed = batch["video"].copy()
    changed[:, 1::2] = 0
    guesses = [
        method.predict(variables.params, v, batch["mask"]) for v in (changed, batch["video"])
    ]
    np.testing.assert_array_equal(*guesses)


def test_flat_frames_in_bfloat16_give_zero_targets_and_a_finite_loss():
    method = small.videomae(compute=Compute(jnp.bfloat16))
    trainer = small.trainer(method, steps=2)
    flat = small.batch(trainer) | {"video": np.full((16, *trainer.spec.shape), 201, np.uint8)}
    losses, state = small.train(trainer, lambda *_: flat)
    assert np.isfinite(losses).all() and state.first_bad_step == 0
    assert {leaf.dtype for leaf in jax.tree.leaves(state.variables)} == {np.dtype("float32")}
    mask = method.prepare(KEYS, {})["mask"]
    assert not method.targets(flat["video"][:2], mask).any()


def test_one_channel_uses_its_own_statistics():
    own = small.videomae({"mean": (0.2,), "std": (0.5,)})
    plain = small.videomae({"mean": (0.0,), "std": (1.0,)})
    variables, batch = start(own)
    assert batch["video"].shape[-1] == 1
    by_hand = (batch["video"] - np.float32(0.2 * 255)) / 0.5
    np.testing.assert_allclose(
        own.predict(variables.params, batch["video"], batch["mask"]),
        plain.predict(variables.params, by_hand, batch["mask"]),
        atol=1e-5,
    )


def test_layer_norm_epsilon_is_1e_6():
    x = jnp.array([[-1e-3, 1e-3]])  # variance 1e-6
    norm = layer_norm("norm", small.videomae().encoder.epsilon, Compute())
    out, _ = norm.init_with_output(KEYS[0], x)
    np.testing.assert_allclose(out, [[-(0.5**0.5), 0.5**0.5]], rtol=1e-4)


def test_initial_values_have_the_reference_bounds():
    params = start(small.videomae())[0].params
    block = params["encoder"]["block_0"]
    for values, bound in [
        (block["attention"]["query"]["kernel"], (6 / (4 * 64)) ** 0.5),
        (block["attention"]["out"]["kernel"], (6 / (2 * 64)) ** 0.5),
        (block["mlp"]["up"]["kernel"], (6 / (5 * 64)) ** 0.5),
        (params["encoder"]["embed"]["kernel"], 384**-0.5),
        (params["encoder"]["embed"]["bias"], 384**-0.5),
        (params["decoder"]["embed"]["kernel"], 64**-0.5),
        (params["decoder"]["mask_token"], 0.02),
    ]:
        assert 0.8 * bound < np.abs(values).max() <= bound * (1 + 1e-6)


@pytest.mark.parametrize("ratio", [0.0, 0.1, 1.0])
def test_a_mask_that_hides_nothing_or_everything_is_refused(ratio):
    with pytest.raises(UserError, match="mask_ratio"):
        small.videomae(mask_ratio=ratio)
