"""Loading and converting, against transformers and timm."""

import argparse
import dataclasses
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import transformers
from safetensors.numpy import load_file, save_file
from sklearn.datasets import load_sample_image

import mae_jax
from mae_jax.ops.positions import fixed_positions, resize_table, sinusoid_table
from mae_jax.weights.export import export
from mae_jax.weights.verify import largest_difference

GOLDEN = {"num_heads": 3, "decoder_num_heads": 2, "num_frames": 4, "image_size": 32}
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"intermediate_size": 96, "image_size": 32, "patch_size": 8, "layer_norm_eps": 1e-6}
DECODER = {"decoder_hidden_size": 16, "decoder_num_hidden_layers": 1}
DECODER |= {"decoder_num_attention_heads": 4, "decoder_intermediate_size": 48}
NAMES = {"id2label": {0: "sit", 1: "run", 2: "jump"}}
PEERS = {
    "classifier": ("VideoMAEForVideoClassification", {"num_frames": 4, **NAMES}),
    "first token": (
        "VideoMAEForVideoClassification",
        {"num_frames": 4, "use_mean_pooling": False, **NAMES},
    ),
    "pre-training": (
        "VideoMAEForPreTraining",
        {"num_frames": 4, "use_mean_pooling": False, **DECODER},
    ),
    "video encoder": ("VideoMAEModel", {"num_frames": 4}),
    "image classifier": ("ViTForImageClassification", NAMES),
    "image encoder": ("ViTModel", {}),
    "image MAE": ("ViTMAEForPreTraining", DECODER),
}


def jiggled(peer):
    for parameter in peer.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return peer.eval()


def saved_peer(kind, folder):
    name, settings = PEERS[kind]
    torch.manual_seed(0)
    cls = getattr(transformers, name)
    peer = jiggled(cls(cls.config_class(**SIZES, **settings)))
    peer.save_pretrained(folder)
    return peer


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def for_torch(model, pixels):
    encoder = model.model.encoder
    return torch.tensor(np.moveaxis((pixels / 255 - encoder.mean) / encoder.std, -1, -3)).float()


def same_weights(a, b):
    jax.tree.map(lambda x, y: np.testing.assert_array_equal(x, y, strict=True), a.params, b.params)


@pytest.mark.parametrize("kind", PEERS)
def test_every_export_reloads_bit_for_bit_and_agrees_with_pytorch(kind, tmp_path):
    saved_peer(kind, tmp_path / "source")
    model = mae_jax.load(tmp_path / "source")
    targets = [("hf", "hf"), ("jax", "jax")]
    if "image" not in kind:
        targets += [("official", "a.pth"), ("official", "a.safetensors")]
    elif kind != "image MAE":
        targets += [("timm", "timm"), ("timm", "a.safetensors")]
    for to, name in targets:
        export(model, tmp_path / name, to)
        again = mae_jax.load(tmp_path / name)
        same_weights(again, model)
        assert again.architecture == model.architecture, name
        assert largest_difference(model, tmp_path / name, to) < 1e-4, name
    source, written = (
        load_file(tmp_path / name / "model.safetensors") for name in ("source", "hf")
    )
    np.testing.assert_equal(written, {k: v for k, v in source.items() if "pooler" not in k})


@pytest.mark.parametrize("name", ["pretrain", "finetune"])
def test_official_weights_come_back_whole_through_transformers(cli, reference, tmp_path, name):
    source = reference / f"golden/videomae/{name}.safetensors"
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in GOLDEN.items()]
    printed = cli("convert", source, tmp_path / "hf", "--to", "hf", "--verify", *flags)
    assert float(printed.partition("PyTorch: ")[2].split()[0]) < 1e-4
    cli("convert", tmp_path / "hf", tmp_path / "back.pth", "--to", "official")
    back = torch.load(tmp_path / "back.pth", weights_only=True)["model"]
    np.testing.assert_equal({k: v.numpy() for k, v in back.items()}, load_file(source))
    assert "already exists" in cli(
        "convert", source, tmp_path / "back.pth", "--to", "jax", status=2
    )
    assert "--num-heads, --num-frames" in cli(
        "convert", source, tmp_path / "x", "--to", "hf", status=2
    )


@pytest.fixture
def official(tmp_path):
    saved_peer("classifier", tmp_path / "source")
    model = mae_jax.load(tmp_path / "source")
    export(model, tmp_path / "official.safetensors", "official")
    return model, load_file(tmp_path / "official.safetensors")


@pytest.mark.parametrize(
    ("wrapper", "prefix"), [("model", ""), ("module", "module."), ("model", "backbone.")]
)
def test_a_training_checkpoint_opens(official, tmp_path, wrapper, prefix):
    model, tensors = official
    state = {prefix + name: torch.tensor(value) for name, value in tensors.items()}
    args = argparse.Namespace(
        num_frames=4, input_size=32, sampling_rate=2, output_dir=tmp_path.name
    )
    optimizer = {"param_groups": [{"lr": np.float64(0.1), "schedule": np.ones(3)}]}
    torch.save(
        {wrapper: state, "args": args, "optimizer": optimizer, "epoch": "best"}, tmp_path / "a.pth"
    )
    loaded = mae_jax.load(tmp_path / "a.pth", num_heads=2)
    same_weights(loaded, model)
    assert loaded.architecture.inputs == dataclasses.replace(model.architecture.inputs, stride=2)


def test_a_pickle_that_runs_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": {}, "extra": Trap()}, tmp_path / "a.pth")
    with pytest.raises(mae_jax.UserError, match="cannot be read safely"):
        mae_jax.load(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("blocks.1.attn.q_bias", None, "is missing"),
        ("fc_norm.weight", None, "is missing"),
        ("blocks.0.gamma_1", np.ones(32, np.float32), "has no place"),
        ("blocks.1.attn.qkv.weight", np.ones((32, 32), np.float32), r"has shape \(32, 32\)"),
    ],
)
def test_a_wrong_weight_is_named(official, tmp_path, name, value, message):
    tensors = {k: v for k, v in (official[1] | {name: value}).items() if v is not None}
    save_file(tensors, tmp_path / "broken.safetensors")
    with pytest.raises(mae_jax.UserError, match=f"{name} {message}"):
        mae_jax.load(tmp_path / "broken.safetensors", num_heads=2, num_frames=4, image_size=32)


def test_the_other_bias_spelling_and_bfloat16(tmp_path):
    peer = saved_peer("classifier", tmp_path)
    state = {name: value.bfloat16() for name, value in peer.state_dict().items()}
    assert any(name.endswith("query.bias") for name in state)
    safetensors.torch.save_file(state, tmp_path / "model.safetensors")
    peer.load_state_dict(state)
    model, video = mae_jax.load(tmp_path), noise(2, 4, 32, 32, 3)
    assert model.labels == ("sit", "run", "jump")
    np.testing.assert_allclose(
        model.logits(video), peer(for_torch(model, video)).logits.detach(), atol=2e-5
    )


def test_what_a_format_cannot_express_is_refused(official, tmp_path):
    with pytest.raises(mae_jax.UserError, match="timm format cannot express a video model"):
        export(official[0], tmp_path / "out", "timm")
    longer = mae_jax.load(tmp_path / "source", num_frames=8, image_size=(48, 32))
    with pytest.raises(mae_jax.UserError, match="interpolated positions"):
        export(longer, tmp_path / "out", "hf")
    assert not (tmp_path / "out").exists()
    export(longer, tmp_path / "out", "jax")
    video = noise(1, 8, 48, 32, 3)
    np.testing.assert_array_equal(
        mae_jax.load(tmp_path / "out").logits(video), longer.logits(video)
    )

    rebuilt = mae_jax.load(tmp_path / "source", num_frames=8, positions="rebuild")
    export(rebuilt, tmp_path / "rebuilt", "hf")
    assert largest_difference(rebuilt, tmp_path / "rebuilt", "hf") < 1e-4


def test_positions_are_interpolated_as_pytorch_does():
    table = sinusoid_table(3 * 4 * 5, 8)
    planes = torch.tensor(table).reshape(3, 4, 5, 8).permute(0, 3, 1, 2)
    planes = torch.nn.functional.interpolate(planes, (7, 3), mode="bicubic")
    lines = torch.nn.functional.interpolate(
        planes.permute(2, 3, 1, 0).reshape(21, 8, 3), 5, mode="linear"
    )
    expected = lines.permute(2, 0, 1).reshape(-1, 8)
    np.testing.assert_allclose(resize_table(table, (3, 4, 5), (5, 7, 3)), expected, atol=1e-5)
    np.testing.assert_allclose(fixed_positions((5, 7, 3), 8, (3, 4, 5)), expected, atol=1e-5)


def test_an_image_model_at_another_size_matches_transformers(tmp_path):
    peer = saved_peer("image classifier", tmp_path)
    model, image = mae_jax.load(tmp_path, image_size=(48, 24)), noise(1, 48, 24, 3)
    theirs = peer(for_torch(model, image), interpolate_pos_encoding=True).logits.detach()
    np.testing.assert_allclose(model.logits(image), theirs, atol=2e-5)


@pytest.mark.parametrize("pool", ["token", "avg"])
def test_a_bare_timm_state_dict(tmp_path, pool):
    sizes = {"img_size": 32, "embed_dim": 32, "depth": 2, "num_heads": 2, "num_classes": 5}
    peer = jiggled(timm.create_model("vit_tiny_patch16_224", global_pool=pool, **sizes))
    torch.save(peer.state_dict(), tmp_path / "a.pth")
    model, image = mae_jax.load(tmp_path / "a.pth", num_heads=2), noise(2, 32, 32, 3)
    np.testing.assert_allclose(
        model.logits(image), peer(for_torch(model, image)).detach(), atol=2e-5
    )


def test_loading_imports_neither_tensorflow_nor_pytorch(official, tmp_path):
    code = (
        "import sys, numpy, mae_jax\n"
        f"mae_jax.load({str(tmp_path / 'source')!r}).features(numpy.zeros((1, 32, 32, 3), 'uint8'))\n"
        "assert not {'tensorflow', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    for name in ("runs/typo", "missing/model.pth", "typo"):
        with pytest.raises(mae_jax.UserError, match="does not exist"):
            mae_jax.load(name)


@pytest.mark.hub
def test_imagenet_vit_on_a_photograph_alone_inflated_and_in_timm(tmp_path):
    name = "google/vit-base-patch16-224"
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    photo = load_sample_image("flower.jpg").copy()
    with torch.no_grad():
        peer = transformers.ViTForImageClassification.from_pretrained(name)
        theirs = peer(**processor(photo, return_tensors="pt")).logits
    raw = processor(photo, do_rescale=False, do_normalize=False, return_tensors="pt").pixel_values
    pixels = raw.permute(0, 2, 3, 1).byte().numpy()

    model = mae_jax.load(name)
    np.testing.assert_allclose(model.logits(pixels), theirs, rtol=0, atol=1e-4)
    assert model.labels[theirs.argmax()] == peer.config.id2label[theirs.argmax().item()]
    still = pixels[:, None].repeat(4, axis=1)
    np.testing.assert_allclose(
        mae_jax.load(name, num_frames=4).logits(still), theirs, rtol=0, atol=1e-4
    )
    export(model, tmp_path / "timm", "timm")
    assert largest_difference(model, tmp_path / "timm", "timm") < 1e-4


@pytest.mark.hub
def test_image_mae_with_its_decoder_alone_and_inflated(tmp_path):
    model = mae_jax.load("facebook/vit-mae-base")
    export(model, tmp_path / "hf", "hf")
    assert largest_difference(model, tmp_path / "hf", "hf") < 1e-4
    image = load_sample_image("china.jpg")[None, 100:324, 100:324]
    video = mae_jax.load("facebook/vit-mae-base", num_frames=4)
    np.testing.assert_allclose(video.features(image), model.features(image), rtol=0, atol=1e-4)

    losses = jax.jit(video.architecture.autoencoder.predictors()["losses"])(
        mae_jax.Variables(video.params),
        jax.random.key(0)[None],
        {"video": image[:, None].repeat(4, axis=1)},
    )
    assert losses["loss"] < 0.5 * losses["zero_loss"]
