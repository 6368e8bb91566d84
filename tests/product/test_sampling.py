import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mae_jax.core.specs import InputSpec, Views
from mae_jax.data.sampling import TrainingStream
from mae_jax.data.store import VIDEO_ROW
from mae_jax.data.views import fixed_clips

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
