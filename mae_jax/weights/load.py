"""Opens a model from wherever it is kept."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

import jax
from flax.traverse_util import flatten_dict, unflatten_dict

from mae_jax.core.errors import require, require_choice, require_positive
from mae_jax.models.compute import Compute
from mae_jax.weights import files
from mae_jax.weights.architecture import Architecture
from mae_jax.weights.export import DESCRIPTION, FORMAT, WEIGHTS
from mae_jax.weights.infer import as_pair, infer_model
from mae_jax.weights.model import Model
from mae_jax.weights.reshape import reshape

_FILES = (".safetensors", *files.PICKLES)


def _require_readable(source: Path, facts: files.Facts) -> None:
    version = facts.get("format", FORMAT)
    require(version <= FORMAT, f"{source} has export format {version}. Upgrade mae_jax to read it.")


def _open_export(folder: Path) -> Model:
    stored = files.read_json(folder / DESCRIPTION)
    _require_readable(folder, stored)
    architecture, (tensors, _) = (
        Architecture.from_json(stored["model"]),
        files.read_file(folder / WEIGHTS),
    )
    shapes = flatten_dict(architecture.parameter_shapes(), sep="/")
    wrong = {(k, v.shape) for k, v in shapes.items()} ^ {(k, v.shape) for k, v in tensors.items()}
    require(not wrong, f"{folder}: these weights do not fit its description: {sorted(wrong)[:8]}")
    return Model(architecture, unflatten_dict(tensors, sep="/"))


def _open_ours(path: Path) -> Model | None:
    """An export, a workdir, or one checkpoint of a workdir."""
    if (path / DESCRIPTION).is_file():
        return _open_export(path)
    if not ((path / "checkpoints").is_dir() or path.absolute().parent.name == "checkpoints"):
        return None
    from mae_jax.weights import checkpoints  # Orbax takes seconds to import

    if path.is_dir() and path.name.isdecimal() and not checkpoints.saved_steps(path):
        workdir, steps = path.absolute().parents[1], [int(path.name)]
    else:
        workdir, steps = path, checkpoints.saved_steps(path)
    if not steps:
        return None
    architecture = Architecture.from_json(checkpoints.load_about(workdir, steps[-1])["model"])
    return Model(architecture, checkpoints.load_params(workdir, steps[-1]))


def _locate(source: os.PathLike[str] | str) -> Path:
    path = Path(source).expanduser()
    if path.exists():
        return path
    # A mistyped path must not go to the network: a hub name's owner is not a local folder.
    hub_name = isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source)
    require(
        hub_name and not path.parent.exists() and path.suffix.lower() not in _FILES,
        f"The model {source} does not exist.",
    )
    return files.download(str(source))


def _corrected(model: Model, given: files.Facts) -> Model:
    """Applies the overrides that change no weight."""
    old = model.architecture

    def picked(**names: str) -> files.Facts:
        return {ours: given[name] for ours, name in names.items() if name in given}

    new = dataclasses.replace(
        old,
        encoder=old.encoder.clone(**picked(heads="num_heads", mean="mean", std="std")),
        videomae=old.videomae and old.videomae | picked(decoder_heads="decoder_num_heads"),
        framing=dataclasses.replace(old.framing, **picked(stride="stride", sampling="sampling")),
        **picked(labels="labels"),
    )
    new.encoder.check()
    channels = {len(new.encoder.mean), len(new.encoder.std), old.encoder.channels}
    require(len(channels) == 1, f"mean and std need {old.encoder.channels} value(s) each.")
    require(
        len(new.labels) == old.head.classes,
        f"The model has {old.head.classes} classes, but {len(new.labels)} labels were given.",
    )
    require_choice("sampling", new.framing.sampling, ("dense", "segments"))
    return Model(new, model.params)


def load(
    source: os.PathLike[str] | str,
    *,
    num_heads: int | None = None,
    decoder_num_heads: int | None = None,
    num_frames: int | None = None,
    image_size: int | Sequence[int] | None = None,
    positions: str = "interpolate",
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    labels: Sequence[str] | None = None,
    stride: int | None = None,
    sampling: str | None = None,
    precision: str = "float32",
) -> Model:
    """Opens a workdir, an export, a .pth or safetensors file, or a Hugging Face folder or name.

    Args:
        source: Where the model is. Only a hub name, `owner/model`, touches the network.
        num_heads, decoder_num_heads: Needed if neither the source nor a standard size tells.
        num_frames, image_size: If the source does not state them, what it was trained with.
            Otherwise the clips to fit it to; an image model given frames is inflated.
        positions: How fixed positions follow a new size: "interpolate" or "rebuild".
        mean, std: Pixel statistics on a scale of 0 to 1, in place of the source's.
        labels: The names of the classes, in the model's order.
        stride, sampling: How commands take clips from videos: "dense" or "segments".
        precision: "float32", "bfloat16", or "auto" for the fastest on this device.
    """
    counts = {"num_heads": num_heads, "decoder_num_heads": decoder_num_heads, "stride": stride}
    require_positive("", **counts, num_frames=num_frames)
    lists = {"mean": mean, "std": std, "labels": labels}
    given = (
        counts | {"sampling": sampling} | {k: tuple(v) for k, v in lists.items() if v is not None}
    )
    given = {name: value for name, value in given.items() if value is not None}
    compute = Compute.for_device(jax.devices()[0], precision)

    path = _locate(source)
    model = _open_ours(path) if path.is_dir() else None
    if model is None:
        tensors, facts = files.read_folder(path) if path.is_dir() else files.read_file(path)
        _require_readable(path, facts)
        is_video = any(tensor.ndim == 5 for tensor in tensors.values())
        stated = {"num_frames": num_frames, "image_size": image_size} if is_video else {}
        model = infer_model(tensors, stated | facts | given, source)
    model = _corrected(model, given)

    encoder = model.architecture.encoder
    wanted = num_frames or encoder.frames, as_pair(image_size or encoder.image_size)
    if wanted != (encoder.frames, encoder.image_size):
        model = reshape(model, *wanted, 2 - wanted[0] % 2, positions)
    return Model(model.architecture.computed_with(compute), model.params)
