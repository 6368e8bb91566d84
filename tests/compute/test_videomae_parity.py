"""VideoMAE against the official code's outputs, and against transformers."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import load_file

from mae_jax.methods.base import Clock, Variables
from mae_jax.models.sizes import SIZES
from mae_jax.ops.masking import Mask
from mae_jax.weights.names import Naming, from_torch, to_torch
from tests.compute import small

CLOCK = Clock(jnp.int32(0), 1)
OFFICIAL = Naming("official", "encoder.", (2, 16, 3))


def as_indices(hidden):
    return Mask(*(np.nonzero(side)[1].reshape(len(hidden), -1) for side in (~hidden, hidden)))


def loss_and_grads(method, params, batch):
    loss = jax.value_and_grad(lambda p: method.loss(Variables(p), batch, CLOCK).loss)
    return jax.jit(loss)(params)


def close(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@pytest.fixture(scope="module")
def golden(reference):
    folder = reference / "golden/videomae"
    case = dict(np.load(folder / "pretrain_case.npz"))
    encoder = {"width": 48, "depth": 2, "heads": 3, "image_size": (32, 32), "patch": 16}
    method = small.videomae(encoder, decoder_width=24, decoder_depth=1)
    batch = {"video": case["video"], "mask": as_indices(case["mask"])}
    like = jax.eval_shape(method.init, jax.random.key(0), batch).params
    params = from_torch(load_file(folder / "pretrain.safetensors"), like, OFFICIAL, "golden")
    return method, params, batch, case


def test_outputs_match_the_official_code(golden):
    method, params, batch, case = golden
    video, mask = batch["video"], batch["mask"]
    encoded = method.encoder.apply({"params": params["encoder"]}, video, mask.visible)
    close(encoded, case["encoded"], 2e-5)
    close(method.predict(params, video, mask), case["predictions"], 2e-5)
    close(method.targets(video, mask), case["targets"], 2e-4)
    raw = dataclasses.replace(method, normalize_target=False)
    close(raw.loss(Variables(params), batch, CLOCK).loss, case["loss_raw_pixels"], 2e-5)


def test_loss_and_gradients_match_the_official_code(golden):
    method, params, batch, case = golden
    loss, grads = loss_and_grads(method, params, batch)
    close(loss, case["loss"], 2e-5)
    grads = to_torch(grads, OFFICIAL)
    stored = {key.removeprefix("grad."): case[key] for key in case if key.startswith("grad.")}
    assert len(stored) == 5
    for name, expected in stored.items():
        close(grads[name], expected, 1e-4 * np.abs(expected).max())
    norms = [np.linalg.norm(grads[name]) for name in case["grad_names"]]
    np.testing.assert_allclose(norms, case["grad_norms"], rtol=1e-4)


@pytest.mark.parametrize("mask", ["tube", "random"])
def test_matches_transformers_on_random_weights(mask):
    method = small.videomae({"depth": 2, "image_size": (24, 24)}, mask=mask)
    config = transformers.VideoMAEConfig(
        image_size=24, patch_size=8, num_frames=4, hidden_size=64, num_hidden_layers=2,
        num_attention_heads=2, intermediate_size=256, decoder_hidden_size=32,
        decoder_num_hidden_layers=2, decoder_num_attention_heads=2, decoder_intermediate_size=128,
        layer_norm_eps=1e-6, use_mean_pooling=False,
    )  # fmt: skip
    torch.manual_seed(0)
    peer = transformers.VideoMAEForPreTraining(config)
    peer.decoder.norm.eps = 1e-6  # transformers fixes this one at 1e-5, unlike the official code
    for parameter in peer.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)

    video = small.clips(method.inputs(1), 3)
    batch = method.prepare(jax.random.split(jax.random.key(1), 3), {"video": video})
    hidden = np.zeros((3, method.encoder.tokens), bool)
    np.put_along_axis(hidden, np.asarray(batch["mask"].hidden), True, axis=1)
    pixels = (video / 255 - method.encoder.mean) / method.encoder.std
    theirs = peer(torch.tensor(pixels).float().permute(0, 1, 4, 2, 3), torch.tensor(hidden))
    theirs.loss.backward()

    def on_disk(read):  # the names that save_pretrained writes; the softmax cancels a key bias
        return {
            name.replace("query.bias", "q_bias").replace("value.bias", "v_bias"): read(p).numpy()
            for name, p in peer.named_parameters()
            if not name.endswith("key.bias")
        }

    naming = Naming("hf_video", "videomae.", (2, 8, 3))
    like = jax.eval_shape(method.init, jax.random.key(0), batch).params
    params = from_torch(on_disk(lambda p: p.data), like, naming, "transformers")
    close(method.predict(params, video, batch["mask"]), theirs.logits.detach(), 2e-5)
    loss, grads = loss_and_grads(method, params, batch)
    close(loss, theirs.loss.item(), 2e-5)
    ours = to_torch(grads, naming)
    for name, expected in on_disk(lambda p: p.grad).items():
        close(ours[name], expected, 1e-4 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("size", "count"),
    [("small", 24_029_376), ("base", 94_210_944), ("large", 342_996_992), ("huge", 692_487_296)],
)
def test_parameter_counts_are_the_official_ones(size, count):
    named = SIZES[size]._asdict()
    encoder = {key: named.pop(key) for key in ("width", "depth", "heads")}
    method = small.videomae(
        encoder | {"frames": 16, "image_size": (224, 224), "patch": 16}, **named
    )
    params = small.trainer(method).abstract_state.variables.params
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == count
