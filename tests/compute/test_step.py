import dataclasses
import math
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from mae_jax.core.errors import UserError
from mae_jax.methods.base import Clock
from mae_jax.models.compute import Compute
from mae_jax.training.flops import flops_per_clip
from mae_jax.training.optimizer import AdamW
from tests.compute import small

CPUS = jax.devices("cpu")
LONG = {"frames": 8, "image_size": (72, 64)}  # 288 tokens: enough for the tiled kernels


@pytest.fixture(scope="module")
def one_device():
    return small.train(small.trainer(small.videomae(LONG), CPUS[:1]))[0]


@pytest.mark.parametrize(
    ("compute", "layout"),
    [
        (Compute(attention="per_head"), {"devices": CPUS}),
        (Compute(), {"devices": CPUS, "fsdp": 4, "accumulation": 2}),
        (Compute(remat=True), {"devices": CPUS[:1], "accumulation": 4}),
    ],
    ids=["8 devices", "fsdp and accumulation", "remat and accumulation"],
)
def test_losses_do_not_depend_on_the_layout(one_device, compute, layout):
    losses, _ = small.train(small.trainer(small.videomae(LONG, compute), **layout))
    np.testing.assert_allclose(losses, one_device, rtol=0, atol=1e-5)


def test_accumulation_weighs_micro_batches_by_their_token_counts():
    method = small.videomae(target="center_frame", mask="frame", mask_ratio=0.5)
    whole, parts = (small.train(small.trainer(method, accumulation=n))[0] for n in (1, 8))
    np.testing.assert_allclose(parts, whole, rtol=0, atol=1e-5)


def test_the_fast_path_follows_the_plain_float32_one():
    fast = Compute.for_device(jax.devices()[0], "bfloat16")
    plain, ours = (small.train(small.trainer(small.videomae(LONG, c)))[0] for c in (None, fast))
    np.testing.assert_allclose(ours, plain, rtol=5e-3)
    assert ours[-1] < ours[0]


def traced(trainer):
    with jax.set_mesh(trainer.mesh):
        return trainer.update.trace(trainer.abstract_state, trainer.abstract_batch)


def test_data_parallel_steps_exchange_only_reductions_and_donate_the_state():
    method = small.videomae(LONG, Compute(attention="per_head"))
    program = traced(small.trainer(method, CPUS, accumulation=2)).lower().compile().as_text()
    used = set(re.findall(r" (all-\w+(?:-all)?|collective-permute|reduce-scatter)", program))
    assert used == {"all-reduce"}
    assert "input_output_alias" in program


@pytest.mark.parametrize(
    ("platform", "kernel", "calls"),
    [
        ("tpu", "splash", ["tpu_custom_call", "splash_mha_fwd", "splash_mha_dkv"]),
        ("cuda", "cudnn", ["__cudnn$fmhaSoftmax", "__cudnn$fmhaSoftmaxBackward"]),
    ],
)
def test_the_full_size_step_lowers_with_its_kernel(monkeypatch, platform, kernel, calls):
    cudnn = "jax._src.cudnn.fused_attention_stablehlo"
    monkeypatch.setattr(f"{cudnn}.check_cudnn_version", lambda: 91200)
    encoder = {"width": 768, "heads": 12, "frames": 16, "image_size": (224, 224), "patch": 16}
    decoder = {"decoder_width": 384, "decoder_heads": 6, "mask_ratio": 0.9}
    method = small.videomae(encoder, Compute(jnp.bfloat16, kernel), **decoder)
    with jax.default_matmul_precision("default"):
        program = traced(small.trainer(method, CPUS)).lower(lowering_platforms=(platform,))
    assert all(call in program.as_text() for call in calls)


def test_a_batch_that_the_devices_cannot_share_is_refused():
    with pytest.raises(UserError, match="batch_size=12 must be a multiple of 8"):
        small.trainer(devices=CPUS, batch_size=12)


def test_the_optimizer_matches_pytorch_under_the_reference_schedule():
    rng = np.random.default_rng(0)
    params = {"kernel": rng.normal(size=(3, 4)), "bias": rng.normal(size=4)}
    theirs = {name: torch.tensor(value, requires_grad=True) for name, value in params.items()}
    groups = [{"params": [theirs["kernel"]]}, {"params": [theirs["bias"]], "weight_decay": 0}]
    peer = torch.optim.AdamW(groups, betas=(0.9, 0.95), weight_decay=0.05)
    cosine = [0.01 + 0.045 * (1 + math.cos(math.pi * k / 6)) for k in range(6)]

    optimizer = AdamW(peak_rate=0.1, final_rate=0.01, warmup_steps=4, clip_norm=3.0)
    params = jax.tree.map(jnp.float32, params)
    moments, rule = optimizer.init(params), small.videomae().param_rule
    for step, rate in enumerate([*np.linspace(0, 0.1, 4), *cosine]):
        grads = {name: rng.normal(size=value.shape) for name, value in params.items()}
        for name, tensor in theirs.items():
            tensor.grad = torch.tensor(grads[name])
        torch.nn.utils.clip_grad_norm_(theirs.values(), 3.0)
        for group in peer.param_groups:
            group["lr"] = rate
        peer.step()
        params, moments = optimizer.update(params, grads, moments, Clock(jnp.int32(step), 10), rule)
    for name, tensor in theirs.items():
        np.testing.assert_allclose(params[name], tensor.detach(), atol=1e-5)


def test_flops_match_a_count_by_hand():
    trainer = small.trainer(small.videomae(compute=Compute(remat=True)))
    visible, hidden, total, cube = 4, 8, 12, 384

    def block(width, queries, keys):
        return 2 * width**2 * (10 * queries + 2 * keys) + 4 * queries * keys * width

    embed = 2 * visible * cube * 64  # the pixels need no gradient
    decoder = block(32, total, total) + block(32, hidden, total) + 2 * hidden * 32 * cube
    expected = 2 * embed + 3 * (block(64, visible, visible) + 2 * visible * 64 * 32 + decoder)
    assert flops_per_clip(trainer.step, trainer.spec, trainer.abstract_state.variables) == expected


def test_the_seed_changes_the_run():
    trainer = small.trainer()
    batch = small.batch(trainer)
    kernels = [
        jax.jit(dataclasses.replace(trainer.step, seed=seed).init)(batch).variables.params
        for seed in (0, 1)
    ]
    assert not np.array_equal(*(params["decoder"]["mask_token"] for params in kernels))
