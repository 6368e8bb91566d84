import subprocess
import wave
from fractions import Fraction

import numpy as np
import pytest

import mae_jax
from mae_jax.data.sources.record import looks_like_video
from tests.product import footage


def as_ffmpeg_shows(ffmpeg, path, like, *filters):
    scale = f"scale={like.shape[2]}:{like.shape[1]}"
    command = [ffmpeg, "-v", "error", "-i", path, "-an", "-vf", ",".join([*filters, scale])]
    command += ["-fps_mode", "passthrough", "-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
    raw = subprocess.run(command, capture_output=True, check=True).stdout
    return np.frombuffer(raw, np.uint8).reshape(-1, *like.shape[1:])


def test_real_clips_give_the_frames_that_ffmpeg_shows(reference, ffmpeg):
    paths = [path for path in (reference / "data/clips").iterdir() if looks_like_video(path.name)]
    assert len(paths) > 20
    for path in paths:
        ours = mae_jax.read_video(path)
        theirs = as_ffmpeg_shows(ffmpeg, path, ours)
        assert ours.shape == theirs.shape, path.name
        # These two need their chroma resampled, and FFmpeg's releases place it differently.
        if path.name in ("h264_10bits.mp4", "test_non_zero_start.mp4"):
            luma = np.array([0.299, 0.587, 0.114])
            assert footage.psnr(ours @ luma, theirs @ luma) > 38, path.name
            assert np.abs(ours.mean(axis=(0, 1, 2)) - theirs.mean(axis=(0, 1, 2))).max() < 2
        else:
            assert footage.psnr(ours[::10], theirs[::10]) > 50, path.name


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotated_video_is_upright(tmp_path, degrees, mirrored):
    frames = footage.pattern()
    path = footage.encode(
        tmp_path / "phone.mov", frames, adjust=lambda s: s.set_display_rotation(degrees, mirrored)
    )
    expected = np.rot90(frames, degrees // 90, axes=(1, 2))
    assert footage.psnr(mae_jax.read_video(path), expected[:, :, :: -1 if mirrored else 1]) > 28


def test_wide_pixels_become_square(tmp_path):
    def widen(stream):
        stream.cctx.sample_aspect_ratio = Fraction(3, 2)

    path = footage.encode(tmp_path / "dv.mp4", footage.pattern(), adjust=widen)
    assert mae_jax.read_video(path).shape == (12, 32, 72, 3)


def test_short_side_shrinks_but_never_enlarges(tmp_path):
    path = footage.make(tmp_path / "a.mp4")
    assert mae_jax.read_video(path, short_side=16, max_frames=5).shape == (5, 16, 24, 3)
    assert mae_jax.read_video(path, short_side=320).shape == (12, 32, 48, 3)


@pytest.mark.parametrize("fps", [4, 10, 25])
def test_a_variable_frame_rate_is_resampled_as_ffmpeg_does(tmp_path, ffmpeg, fps):
    times = [0, 1, 2, 7, 8, 9, 13, 14, 20, 21, 22, 23]
    path = footage.encode(tmp_path / "screen.mkv", footage.pattern(), times=times)
    ours = mae_jax.read_video(path, fps=fps)
    theirs = as_ffmpeg_shows(ffmpeg, path, ours, f"fps={fps}")
    assert len(ours) == len(theirs) == round(2.4 * fps)
    assert footage.psnr(ours, theirs) > 38


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})],
)
def test_a_half_copied_file_is_refused(tmp_path, name, options):
    noise = np.random.default_rng(0).integers(0, 256, (40, 64, 64, 3), np.uint8)
    path = footage.encode(tmp_path / name, noise, "mpeg4", **options)
    assert len(mae_jax.read_video(path)) == 40
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(mae_jax.UserError, match=name):
        mae_jax.read_video(path)


def test_files_without_video_are_refused_with_the_reason(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("<html>404</html>")
    with wave.open(str(tmp_path / "sound.mp4"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    reasons = {"empty": "is empty", "text": "decoded", "sound": "no video", "gone": "no such file"}
    for name, reason in reasons.items():
        with pytest.raises(mae_jax.UserError, match=f"{name}.mp4: .*{reason}"):
            mae_jax.read_video(tmp_path / f"{name}.mp4")
