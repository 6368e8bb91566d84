import dataclasses

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms import RandomResizedCrop

from mae_jax.core.specs import InputSpec, Views
from mae_jax.data.sampling import TrainingStream
from mae_jax.data.store import VIDEO_ROW
from mae_jax.data.views import fixed_clips
from mae_jax.ops.resize import resize_crops

PAPER = InputSpec(frames=16, stride=4, height=224, width=224)


def videos(*shapes):
    """From (frames, height, width), at 30 frames a second."""
    return np.array([(0, 0, *shape, 30, -1) for shape in shapes], VIDEO_ROW)


def test_crops_are_the_reference_ones():
    boxes = TrainingStream(videos((300, 256, 340)), PAPER, 0)[np.arange(5000)].box
    sides = [256, 224, 192, 168]
    corners = [(u, v) for steps in ((0, 2, 4), (1, 3)) for u in steps for v in steps]
    assert set(map(tuple, boxes.tolist())) == {
        (v * ((256 - height) // 4), u * ((340 - width) // 4), height, width)
        for j, width in enumerate(sides)
        for k, height in enumerate(sides)
        if abs(j - k) <= 1
        for u, v in corners
    }


def test_windows_start_anywhere_and_short_videos_freeze():
    frames = TrainingStream(videos((70, 64, 64)), PAPER, 0)[np.arange(500)].frames
    assert set(frames[:, 0]) == set(range(7)) and (np.diff(frames) == 4).all()
    short = TrainingStream(videos((13, 64, 64)), PAPER, 0)[np.arange(1)].frames
    assert short.tolist() == [[0, 4] + [8] * 14]


def test_each_epoch_visits_each_video_once_in_a_new_order():
    order = TrainingStream(videos(*[(99, 64, 64)] * 50), PAPER, 3)[np.arange(150)].video
    epochs = order.reshape(3, 50)
    assert (np.sort(epochs) == np.arange(50)).all() and len(set(map(tuple, epochs))) == 3


def test_long_videos_can_be_visited_in_proportion():
    stream = TrainingStream(videos((30, 64, 64), (3000, 64, 64)), PAPER, 0, seconds_per_clip=10)
    assert np.bincount(stream[np.arange(stream.epoch_size)].video).tolist() == [1, 10]


def test_the_stream_is_pinned_so_that_stored_runs_resume_on_it():
    clips = TrainingStream(videos(*[(300, 320, 568)] * 10), PAPER, 7)[np.array([0, 10**12])]
    assert [clips.video.tolist(), clips.frames[:, 0].tolist(), clips.box.tolist()] == [
        [1, 3],
        [60, 56],
        [[20, 0, 280, 320], [80, 288, 240, 280]],
    ]


SHAPES = st.tuples(st.integers(1, 500), st.integers(1, 2200), st.integers(1, 2200))
SPECS = st.builds(
    InputSpec,
    *[st.integers(1, 8)] * 2,
    *[st.sampled_from([16, 96, 160, 224])] * 2,
    sampling=st.sampled_from(["window", "dense", "segments"]),
    repeats=st.integers(1, 3),
)


@given(st.lists(SHAPES, min_size=1, max_size=5), SPECS, st.integers(0, 2**32 - 1))
def test_clips_lie_inside_their_video_and_depend_on_position_alone(shapes, spec, seed):
    table = videos(*shapes)
    drawn = TrainingStream(table, spec, seed)[np.arange(40)]
    alone = TrainingStream(table, spec, seed)[np.array([33, 2])]
    for whole, part in zip(drawn, alone, strict=True):
        np.testing.assert_array_equal(whole[[33, 2]], part)
    for clips in (drawn, fixed_clips(table, np.arange(len(table)), spec, Views(3, 2))):
        rows = table[clips.video]
        assert (clips.frames >= 0).all() and (clips.frames < rows["frames"][:, None]).all()
        sizes = -(-np.stack([rows["height"], rows["width"]], 1) // clips.reduction[:, None])
        corner, crop = clips.box[:, :2], clips.box[:, 2:]
        assert (corner >= 0).all() and (crop >= 1).all() and (corner + crop <= sizes).all()
        assert (np.diff(clips.frames) >= 0).all()
    assert (drawn.box[:, 2:] <= TrainingStream(table, spec, seed).canvas).all()


DENSE = dataclasses.replace(PAPER, sampling="dense")
SEGMENTS = dataclasses.replace(PAPER, sampling="segments")


def drawn(spec, shape, count=2000):
    return TrainingStream(videos(shape), spec, 0)[np.arange(count)]


def test_dense_training_frames_are_the_reference_ones():
    expected = {
        tuple(np.clip(np.linspace(end - 64, end, 16), 0, end - 1).astype(int))
        for end in range(64, 70)
    }
    assert set(map(tuple, drawn(DENSE, (70, 64, 64)).frames)) == expected
    short = np.concatenate([np.linspace(0, 30, 7), [30] * 9]).clip(0, 29).astype(int)
    assert drawn(DENSE, (30, 64, 64), 1).frames.tolist() == [short.tolist()]


def test_segments_reach_every_frame_and_stay_in_their_part():
    frames = drawn(SEGMENTS, (47, 64, 64)).frames
    assert set(frames.ravel()) == set(range(47))
    assert (np.abs(frames - (np.arange(16) + 0.5) * 47 / 16) < 47 / 32 + 1).all()


def test_random_resized_crops_are_spread_like_torchvisions():
    torch.manual_seed(0)
    frame = torch.zeros(3, 240, 426)
    theirs = [RandomResizedCrop.get_params(frame, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(4000)]
    quantiles = [
        np.quantile(b, [0.1, 0.5, 0.9], axis=0)
        for b in (drawn(DENSE, (99, 240, 426), 4000).box, theirs)
    ]
    np.testing.assert_allclose(*quantiles, atol=8)


def test_repeats_share_frames_but_not_crops_and_are_never_neighbours():
    spec = dataclasses.replace(DENSE, repeats=2)
    clips = TrainingStream(videos(*[(300, 240, 320)] * 8), spec, 0)[np.arange(16)]
    video, frames, box = (x.reshape(4, 2, 2, -1) for x in (clips.video, clips.frames, clips.box))
    assert (video[:, 0] == video[:, 1]).all() and (frames[:, 0] == frames[:, 1]).all()
    assert (box[:, 0] != box[:, 1]).any(axis=-1).all() and len(set(clips.video)) == 8


def test_a_fraction_is_even_over_classes_and_nested():
    table = videos(*[(99, 64, 64)] * 100)
    table["label"] = np.arange(100) % 5
    quarter, half = (
        TrainingStream(table, PAPER, seed, fraction=f).used for seed, f in enumerate((0.25, 0.5))
    )
    assert np.bincount(table["label"][quarter]).tolist() == [5] * 5 and set(quarter) < set(half)


def test_test_clips_are_the_reference_ones():
    def frames(spec, length, clips):
        return fixed_clips(videos((length, 64, 64)), np.array([0]), spec, Views(clips, 1)).frames

    assert frames(DENSE, 300, 5)[:, 0].tolist() == [4 * (j * (75 - 16) // 4) for j in range(5)]
    assert frames(DENSE, 10, 2).tolist() == [[0, 4] + [8] * 14] * 2
    assert frames(SEGMENTS, 47, 2).tolist() == [
        [int((i + half) * 47 / 16) for i in range(16)] for half in (0, 0.5)
    ]


@pytest.mark.parametrize("shape", [(320, 569), (301, 240), (100, 131)])
def test_test_crops_are_those_of_the_resized_frame(shape):
    frame = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    size = [224 * side // min(shape) for side in shape]
    whole = torch.nn.functional.interpolate(
        torch.tensor(frame).permute(2, 0, 1)[None].float(), size, mode="bilinear"
    )
    clips = fixed_clips(videos((1, *shape)), np.array([0]), DENSE, Views(1, 3))
    for crop, (top, left, height, width) in enumerate(clips.box):
        y, x = (crop * (side - 224) // 2 for side in size)
        canvas = frame[None, None, top : top + height, left : left + width]
        ours = resize_crops(canvas, clips.view[crop : crop + 1], DENSE, np.float32)[0, 0]
        assert (
            np.abs(ours - whole[0, :, y : y + 224, x : x + 224].permute(1, 2, 0).numpy()).max() < 2
        )
