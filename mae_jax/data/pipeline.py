"""The one input pipeline: planned clips to uint8 batches.

The host reads and decodes only the sampled frames, and only their crop. Crops differ in size, so
each lies at the top left of a fixed canvas, and the device resizes them (`ops.resize`).
"""

import concurrent.futures
import contextlib
import functools
import os
from collections.abc import Generator, Iterable, Iterator

import numpy as np

from mae_jax.core.errors import UserError
from mae_jax.core.specs import Batch, InputSpec, Views
from mae_jax.data.geometry import Clips
from mae_jax.data.sampling import TrainingStream
from mae_jax.data.store import Split
from mae_jax.data.tensorflow import tf
from mae_jax.data.views import fixed_clips

_BUFFER_BYTES = 256 << 20  # of decoded clips in flight, beside the batch being filled
_READERS = 16  # threads; each holds one span of a file
_CHUNK = 32  # clips that pass from Python to tf.data at a time


def _decode(
    jpegs: tf.Tensor, reduction: tf.Tensor, box: tf.Tensor, spec: InputSpec, canvas: tuple[int, int]
) -> tf.Tensor:
    """[T] JPEGs -> uint8 [T, canvas height, canvas width * C]."""

    def at(ratio: int) -> tf.Tensor:
        def frame(index: tf.Tensor | int) -> tf.Tensor:
            return tf.io.decode_and_crop_jpeg(
                jpegs[index], box, spec.channels, ratio, dct_method="INTEGER_ACCURATE"
            )

        return tf.stack([frame(index) for index in range(spec.frames)])

    branches = [functools.partial(at, 1 << power) for power in range(4)]
    frames = tf.switch_case(tf.argmax(tf.equal(reduction, [1, 2, 4, 8]), 0, tf.int32), branches)
    rows = tf.reshape(frames, [spec.frames, box[2], -1])  # padding whole rows is much faster
    return tf.pad(
        rows, [[0, 0], [0, canvas[0] - box[2]], [0, (canvas[1] - box[3]) * spec.channels]]
    )


def load(
    split: Split, spec: InputSpec, plans: Iterable[Clips], rows: int, canvas: tuple[int, int]
) -> Generator[Batch, None, None]:
    """A batch for each plan of `rows` clips: `crop`, `view` and `label`."""
    failures: list[Exception] = []  # tf.data would bury their type and message

    def chunks(pool: concurrent.futures.Executor) -> Iterator[tuple[np.ndarray, ...]]:
        def read(clips: Clips) -> tuple[np.ndarray, ...]:
            jpegs = np.array(list(pool.map(split.read, clips.video, clips.frames)), object)
            return jpegs, clips.reduction, clips.box, clips.view, clips.video

        try:
            for plan in plans:
                for start in range(0, rows, _CHUNK):
                    yield read(plan.part(slice(start, start + _CHUNK)))
        except Exception as error:
            failures.append(error)

    def decode(
        jpegs: tf.Tensor, reduction: tf.Tensor, box: tf.Tensor, view: tf.Tensor, video: tf.Tensor
    ) -> Batch:
        crop = _decode(jpegs, reduction, box, spec, canvas)
        return {"crop": crop, "view": view, "video": video}

    shapes = [(spec.frames,), (), (4,), (2, 3), ()]
    types = [tf.string, tf.int32, tf.int32, tf.float32, tf.int32]
    signature = tuple(tf.TensorSpec((None, *s), t) for s, t in zip(shapes, types, strict=True))
    clip_bytes = spec.frames * canvas[0] * canvas[1] * spec.channels
    in_flight = max(min(2 * (os.process_cpu_count() or 1), _BUFFER_BYTES // clip_bytes), 1)
    options = tf.data.Options()
    options.autotune.enabled = False  # it would grow the buffers
    options.threading.max_intra_op_parallelism = 1

    with concurrent.futures.ThreadPoolExecutor(_READERS, "read") as pool:
        dataset = (
            tf.data.Dataset.from_generator(lambda: chunks(pool), output_signature=signature)
            .prefetch(2)
            .unbatch()
            .map(tf.autograph.experimental.do_not_convert(decode), in_flight, deterministic=True)
            .batch(rows, drop_remainder=True)
            .with_options(options)
        )
        try:
            for batch in dataset.as_numpy_iterator():
                crop = batch["crop"].reshape(rows, spec.frames, *canvas, spec.channels)
                yield {"crop": crop, "view": batch["view"], "label": split.labels[batch["video"]]}
        except tf.errors.InvalidArgumentError as error:
            raise UserError(
                f"A frame in {split.directory} is damaged. Copy or prepare the dataset again."
            ) from error
    if failures:
        raise failures[0]


def training_batches(
    split: Split, spec: InputSpec, stream: TrainingStream, batch_size: int, steps: range
) -> Generator[Batch, None, None]:
    plans = (stream[step * batch_size + np.arange(batch_size)] for step in steps)
    return load(split, spec, plans, batch_size, stream.canvas)


def evaluation_batches(
    split: Split, spec: InputSpec, batch_size: int, views: Views = Views(), most: int | None = None
) -> Generator[Batch, None, None]:
    """Every view of every video, or of `most` evenly spread ones.

    Rows count up in `id`. The last one repeats to fill its batch.
    """
    count = min(most or len(split), len(split))
    clips = fixed_clips(split.videos, np.arange(count) * len(split) // count, spec, views)
    total = len(clips.video)
    ids = np.minimum(np.arange(-(-total // batch_size) * batch_size, dtype=np.int32), total - 1)
    ids = ids.reshape(-1, batch_size)
    height, width = clips.box[:, 2:].max(axis=0).tolist()
    batches = load(split, spec, map(clips.part, ids), batch_size, (height, width))
    with contextlib.closing(batches):
        for batch, rows in zip(batches, ids, strict=True):
            yield batch | {"id": rows}
