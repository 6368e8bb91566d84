"""Video datasets in TFDS's own layouts, copied once into the indexed form."""

import io
import shutil
from pathlib import Path

from PIL import Image

from mae_jax.core.console import progress, say, size_text
from mae_jax.core.errors import UserError, require, suggest
from mae_jax.data.encoding import JpegFrames
from mae_jax.data.store import Dataset
from mae_jax.data.tensorflow import tfds
from mae_jax.data.writer import new_dataset

type Builder = tfds.core.DatasetBuilder


def _video_key(builder: Builder) -> str:
    features = builder.info.features
    keys = [key for key in features.keys() if isinstance(features[key], tfds.features.Video)]  # noqa: SIM118
    require(keys, f"The TFDS dataset {builder.name} has no video feature, only {list(features)}.")
    return keys[0]


def builder_in(directory: Path) -> Builder:
    return tfds.builder_from_directory(str(directory))


def builder_named(name: str) -> Builder:
    """A catalogue dataset such as "ucf101" or "ucf101/ucf101_2", downloaded if it is not there."""
    known = tfds.list_builders(with_community_datasets=False)
    family = name.split("/")[0].split(":")[0]
    if family not in known:
        hint = suggest(family, known)
        raise UserError(
            f"data.path={name} is neither a file, a folder nor a TFDS dataset. "
            + hint * hint.startswith("Did")
        )
    try:
        builder = tfds.builder(name)
    except (ValueError, AssertionError, tfds.core.DatasetNotFoundError) as error:
        raise UserError(f"data.path={name}: {error}") from error
    _video_key(builder)
    if not builder.is_prepared():
        require(
            family != "ucf101" or shutil.which("ffmpeg"),
            "TFDS needs the ffmpeg program to build ucf101. Install it, or point data.path at "
            "a folder of the videos.",
        )
        say(f"Downloading {name} with TFDS, into {builder.data_dir}.")
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        builder.download_and_prepare(download_config=config)
    return builder


def _as_jpeg(frame: bytes) -> bytes:
    image = Image.open(io.BytesIO(frame))
    if image.format == "JPEG":
        return frame
    buffer = io.BytesIO()
    image.convert("RGB").save(buffer, "JPEG", quality=95)
    return buffer.getvalue()


def import_builder(builder: Builder, out: Path) -> Dataset:
    """JPEG frames are copied as they are; PNG frames become JPEG."""
    key, features = _video_key(builder), builder.info.features
    labelled = "label" in features and isinstance(features["label"], tfds.features.ClassLabel)
    say(f"Indexing {builder.name} needs about {size_text(builder.info.dataset_size)} in {out}.")
    reading = tfds.ReadConfig(try_autocache=False, skip_prefetch=True, interleave_cycle_length=1)
    with new_dataset(out, features["label"].names if labelled else [], None, None) as writer:
        for split, info in builder.info.splits.items():
            examples = builder.as_dataset(
                split, decoders={key: tfds.decode.SkipDecoding()}, read_config=reading
            )
            bar = progress(iterable=examples, total=info.num_examples, desc=str(split))
            for number, example in enumerate(bar):
                frames = JpegFrames(map(_as_jpeg, example[key].numpy()), 0, writer.directory)
                label = int(example["label"]) if labelled else -1
                writer.add(str(split), f"{split}/{number}", [label] * (label >= 0), frames)
    return Dataset(out)
