import shutil

import pytest

from mae_jax.cli import main
from mae_jax.data.synthetic import write_clips


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        returned = main([str(argument) for argument in arguments])
        printed = "".join(capfd.readouterr())
        assert returned == status, printed
        return printed

    return run


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """24 generated videos in 4 class folders."""
    folder = tmp_path_factory.mktemp("clips")
    write_clips(folder, per_class=6)
    return folder


@pytest.fixture(scope="session")
def prepared(clips, tmp_path_factory):
    out = tmp_path_factory.mktemp("prepared")
    assert main(["prepare", str(clips), "--out", str(out), "--validation", "0.2"]) == 0
    return out


@pytest.fixture(scope="session")
def ffmpeg():
    return shutil.which("ffmpeg") or pytest.skip("the ffmpeg program is not installed")
