"""Fine-tuning: the classifier against the official code, and its augmentation against timm's."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sklearn.metrics
import timm.data.auto_augment as timm_ops
import torch
from PIL import Image

import mae_jax
from mae_jax.evaluators import classify
from mae_jax.methods.base import Clock, Variables
from mae_jax.methods.classify import Classify
from mae_jax.models.compute import Compute
from mae_jax.ops import mixing, randaugment
from mae_jax.weights.names import Naming, to_torch
from tests.compute import small

PLAIN = {"flip": False, "randaugment_layers": 0, "erasing": 0, "mixup": 0, "cutmix": 0}
KEYS = jax.random.split(jax.random.key(0), 2000)


def classifier(compute=None, **settings):
    encoder = small.videomae({"depth": 2, "final_norm": False, "init_std": 0.02}, compute).encoder
    return Classify(encoder=encoder, classes=3, **settings)


def test_features_logits_loss_and_gradients_match_the_official_code(reference):
    folder = reference / "golden/videomae"
    case = np.load(folder / "finetune_case.npz")
    model = mae_jax.load(folder / "finetune.safetensors", num_heads=3, num_frames=4, image_size=32)
    np.testing.assert_allclose(model.features(case["video"]), case["features"], rtol=0, atol=2e-5)
    np.testing.assert_allclose(model.logits(case["video"]), case["logits"], rtol=0, atol=2e-5)

    method = Classify(encoder=model.model.encoder, classes=7, drop_path=0, **PLAIN)
    batch = method.prepare(KEYS[:2], {"video": case["video"], "label": case["labels"]})
    loss, grads = jax.jit(
        jax.value_and_grad(lambda p: method.loss(Variables(p), batch, Clock(0, 1)).loss)
    )(model.params)
    assert loss == pytest.approx(case["loss"], abs=2e-5)
    grads = to_torch(grads, Naming("official", "", (2, 16, 3)))
    for name in ("head.weight", "blocks.0.attn.v_bias"):
        expected = case[f"grad.{name}"]
        np.testing.assert_allclose(
            grads[name], expected, rtol=0, atol=1e-4 * np.abs(expected).max()
        )
    norms = [np.linalg.norm(grads[name]) for name in case["grad_names"]]
    np.testing.assert_allclose(norms, case["grad_norms"], rtol=1e-4)


OPERATIONS = ["Rotate", "ShearX", "ShearY", "TranslateXRel", "TranslateYRel", "AutoContrast"]
OPERATIONS += ["Equalize", "Invert", "PosterizeIncreasing", "SolarizeIncreasing", "SolarizeAdd"]
OPERATIONS += [f"{name}Increasing" for name in ("Color", "Contrast", "Brightness", "Sharpness")]
apply_operation = jax.jit(randaugment._apply)


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize(("level", "sign"), [(0.73, 1), (0.31, -1), (1.0, 1)])
def test_randaugment_operations_match_timm(monkeypatch, name, level, sign):
    monkeypatch.setattr(timm_ops, "_randomly_negate", lambda value: sign * value)
    settings = {"img_mean": (128,) * 3, "interpolation": Image.BICUBIC}
    peer = timm_ops.AugmentOp(name, prob=1, magnitude=10 * level, hparams=settings)
    rng = np.random.default_rng(0)
    clip = np.stack([rng.integers(30, top, (37, 50, 3), np.uint8) for top in (150, 240)])
    ours, _ = apply_operation(clip, (OPERATIONS.index(name), level, sign))
    error = np.abs(np.int32(ours) - [np.asarray(peer(Image.fromarray(frame))) for frame in clip])
    assert (
        error > 1
    ).mean() < 0.002 and error.mean() < 0.1  # all but pixels on an edge's very line


def test_each_randaugment_layer_fires_half_the_time():
    clip = np.random.default_rng(0).integers(30, 200, (1, 24, 24, 3), np.uint8)
    outs = jax.lax.map(lambda key: randaugment.randaugment(key, clip, 2, 7), KEYS[:600])
    assert (outs == clip).all(axis=(1, 2, 3, 4)).mean() == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize(("mixup", "cutmix", "cut_share"), [(0.8, 0, 0), (0, 1, 1), (0.8, 1, 0.5)])
def test_mixed_labels_follow_the_mixed_pixels(mixup, cutmix, cut_share):
    sides = np.arange(2000) % 2
    clips = np.broadcast_to(np.float32(sides)[:, None, None, None, None], (2000, 2, 16, 16, 1))
    mixed, targets = mixing.mix(KEYS, clips, np.eye(2, dtype=np.float32)[sides], mixup, cutmix)
    np.testing.assert_allclose(mixed.mean(axis=(1, 2, 3, 4)), targets[:, 1], atol=1e-5)
    np.testing.assert_allclose(targets[::2] + targets[1::2], 1, atol=1e-6)
    assert (mixed[:, 0] == mixed[:, 1]).all()
    assert np.isin(mixed, (0, 1)).all(axis=(1, 2, 3, 4)).mean() == pytest.approx(
        cut_share, abs=0.05
    )


def test_erasing_covers_one_place_with_fresh_noise():
    out = jax.vmap(lambda key: mixing.erase(key, jnp.zeros((2, 64, 64, 1)), 100, 5))(KEYS[:300])
    erased = np.asarray(out != 0)
    assert (erased[:, 0] == erased[:, 1]).all() and (out[:, 0] != out[:, 1])[
        erased[:, 0]
    ].mean() > 0.99
    areas = erased.mean(axis=(1, 2, 3, 4))
    assert 0.015 < areas.min() < 0.04 and 0.3 < areas.max() < 0.35
    assert (out[erased].mean(), out[erased].std()) == pytest.approx((100, 5), abs=0.1)


def test_drop_path_grows_with_depth_and_removes_the_branch():
    method = classifier(drop_path=0.4, head_dropout=0.5, **PLAIN)
    rows = {"video": np.zeros((2000, 1, 1, 1, 3), np.uint8), "label": np.zeros(2000, int)}
    noise = method.prepare(KEYS, rows)["noise"]
    np.testing.assert_allclose((noise["drop_path"] == 0).mean(axis=(0, 2)), [0, 0.4], atol=0.03)
    assert noise["drop_path"].mean() == pytest.approx(1, abs=0.03) == noise["dropout"].mean()

    video = small.clips(method.inputs(1), 1)
    params = method.encoder.init(KEYS[0], video)
    dropped = method.encoder.apply(params, video, scales=jnp.array([[[1.0, 1], [0, 0]]]))
    np.testing.assert_allclose(
        dropped, method.encoder.clone(depth=1).apply(params, video), atol=1e-6
    )


def test_layer_decay_has_the_reference_exponents():
    rule = classifier(layer_decay=0.5).param_rule
    paths = [("encoder", part, "kernel") for part in ("embed", "block_0", "block_1")]
    scales = [rule(path, (2, 2)).rate_scale for path in [*paths, ("head", "norm", "scale")]]
    assert scales == [0.125, 0.25, 0.5, 1]


def test_the_whole_recipe_does_not_depend_on_devices_or_accumulation():
    cpus, method = jax.devices("cpu"), classifier(head_dropout=0.5)
    one, _ = small.train(small.trainer(method, cpus[:1]))
    many, _ = small.train(small.trainer(method, cpus, accumulation=2))
    np.testing.assert_allclose(many, one, rtol=0, atol=1e-5)
    fast, _ = small.train(
        small.trainer(
            classifier(Compute.for_device(jax.devices()[0], "bfloat16"), head_dropout=0.5)
        )
    )
    np.testing.assert_allclose(fast, one, rtol=1e-2)


def test_the_multi_label_loss_is_pytorchs():
    method = classifier(multi_label=True, drop_path=0, **PLAIN)
    labels = np.array([[1, 0, 1], [0, 0, 0]], bool)
    batch = method.prepare(KEYS[:2], {"video": small.clips(method.inputs(1), 2), "label": labels})
    params = jax.tree.map(lambda x: x + 0.05, method.init(KEYS[0], batch).params)
    logits = torch.tensor(np.array(method.network.apply({"params": params}, batch["video"])))
    expected = torch.nn.functional.binary_cross_entropy_with_logits(
        logits, torch.tensor(labels).float()
    )
    assert method.loss(Variables(params), batch, Clock(0, 1)).loss == pytest.approx(expected.item())


def test_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(0, 9, 300), rng.random((300, 9))
    truth, best = classify.as_truth(labels, 9), scores.argmax(axis=1)
    assert classify.summarise(scores, truth, multi_label=False)[0] == pytest.approx(
        {
            "top1": sklearn.metrics.accuracy_score(labels, best),
            "top5": sklearn.metrics.top_k_accuracy_score(labels, scores, k=5),
            "mean_class_accuracy": sklearn.metrics.balanced_accuracy_score(labels, best),
        }
    )
    expected = sklearn.metrics.confusion_matrix(labels, best)
    np.testing.assert_array_equal(classify.confusion(scores, truth), expected)
    tags, tied = rng.random((300, 9)) < 0.3, scores.round(1)
    ours = classify.summarise(tied, tags, multi_label=True)[0]["mean_average_precision"]
    assert ours == pytest.approx(sklearn.metrics.average_precision_score(tags, tied))
