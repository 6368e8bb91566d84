import json
import subprocess
import sys

import jax
import pytest

from mae_jax.run.build import build_method, build_trainer
from mae_jax.run.config import load_config, shipped


def build(name, *overrides, videos=240_000):
    config = load_config(name, [f"--config.{override}" for override in overrides])
    return build_trainer(config, build_method(config), videos)


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_config_traces(name):
    trainer = build(name)
    with jax.set_mesh(trainer.mesh):
        _, metrics = trainer.update.eval_shape(trainer.abstract_state, trainer.abstract_batch)
    assert metrics["loss"].shape == ()


def test_the_kinetics_recipe_has_the_published_schedule():
    step = build("videomae_k400_base", "model.depth=1").step
    assert step.total_steps == 1600 * 117 and step.optimizer.warmup_steps == 40 * 117
    assert step.optimizer.peak_rate == pytest.approx(1.2e-3)
    assert step.optimizer.final_rate == pytest.approx(8e-5)


def test_derived_values_follow_overrides():
    overrides = ("model.size=tiny", "data.size=96", "data.width=160", "epochs=100", "batch_size=32")
    step = build("videomae_custom", *overrides, "data.channels=1", "data.mean=0.3", videos=650).step
    encoder = step.method.encoder
    assert (encoder.width, step.method.decoder_width, encoder.image_size) == (96, 64, (96, 160))
    assert (encoder.mean, len(encoder.std)) == ((0.3,), 1)
    assert (step.total_steps, step.optimizer.warmup_steps) == (2000, 100)
    assert step.optimizer.peak_rate == pytest.approx(3e-4 / 8)
    assert build("videomae_tiny", "steps=50").step.optimizer.warmup_steps == 5


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("method.mask_ration=0.5", "Did you mean method.mask_ratio"),
        ("mask_ratio=0.5", "Did you mean method.mask_ratio"),
        ("steps=many", "steps"),
        ("steps=0", "steps must be above 0"),
        ("method.mask=tubes", "Did you mean tube"),
        ("data.size=60", "multiples of model.patch=8"),
        ("data.mean=(124,116,104)", "scale of 0 to 1"),
        ("attention=cudnn", "cannot run"),
        ("batch_size=64", "too few for batch_size=64"),
        ("data.path=nowhere", "neither a file, a folder nor a TFDS dataset"),
        ("data.split=trian", "Did you mean train"),
    ],
)
def test_bad_settings_fail_in_one_line_and_write_nothing(
    cli, prepared, tmp_path, override, message
):
    data, workdir = f"--config.data.path={prepared}", tmp_path / "run"
    printed = cli(
        "train", "videomae_tiny", "--workdir", workdir, data, f"--config.{override}", status=2
    )
    assert message in printed and printed.count("\n") == 1
    assert not workdir.exists()


def test_configs_are_listed_and_printed(cli):
    assert "1600 epochs, global batch 2048" in cli("configs")
    assert "data.height = 32" in cli("configs", "videomae_tiny", "--config.data.size=32")
    assert "Did you mean videomae_tiny" in cli("configs", "videomae_tny", status=2)


def imported_by(code):
    report = "import json, sys; print(json.dumps(list(sys.modules)))"
    printed = subprocess.check_output([sys.executable, "-c", f"{code}\n{report}"], text=True)
    return {name.partition(".")[0] for name in json.loads(printed.splitlines()[-1])}


def test_help_imports_nothing_heavy():
    code = "from mae_jax.cli import main\ntry: main(['train', '--help'])\nexcept SystemExit: pass"
    assert not imported_by(code) & {"jax", "tensorflow", "numpy", "av"}


def test_the_loop_and_the_benchmark_need_no_tensorflow():
    modules = imported_by("import mae_jax.run.loop, mae_jax.weights.checkpoints, benchmarks.ours")
    assert not modules & {"tensorflow", "clu", "av", "ml_collections", "torch"}
