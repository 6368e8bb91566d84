"""Tests run on 8 simulated CPU devices, off the network, with a cache of their own."""

import os
import tempfile
from pathlib import Path

import pytest

from mae_jax.core import environment

environment.configure()
os.environ.setdefault("JAX_PLATFORMS", "cpu")
_cache = tempfile.TemporaryDirectory(prefix="mae_jax_tests_")
os.environ["MAE_JAX_CACHE"] = _cache.name
os.environ["TFDS_DATA_DIR"] = f"{_cache.name}/tfds"

import hypothesis  # noqa: E402
import jax  # noqa: E402

jax.config.update("jax_num_cpu_devices", 8)
jax.config.update("jax_default_matmul_precision", "highest")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def reference():
    """The folder of reference outputs and real videos, which is not part of the repository."""
    folder = Path(os.environ.get("MAE_JAX_REFERENCE", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip(f"no reference data in {folder}")
    return folder
