"""Arguments that several commands share."""

import argparse
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

from mae_jax.core.specs import Views

if TYPE_CHECKING:
    from mae_jax.weights.model import Model

_LOAD_OPTIONS = (
    "num_heads",
    "decoder_num_heads",
    "num_frames",
    "image_size",
    "positions",
    "mean",
    "std",
    "stride",
    "sampling",
    "precision",
)


def accept_overrides(parser: argparse.ArgumentParser) -> None:
    """Leaves `--config.key=value` flags in `args.overrides`."""
    parser.set_defaults(overrides=[])
    parser.epilog = (
        "Change any setting with --config.KEY=VALUE, such as --config.data.path=videos or "
        "--config.steps=1000. `mae-jax configs NAME` prints every key."
    )


def size(text: str) -> tuple[int, int]:
    height, _, width = text.lower().partition("x")
    return int(height), int(width or height)


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def views(text: str) -> Views:
    if not (match := re.fullmatch(r"([1-9]\d{0,2})[xX]([1-9])", text)):
        raise argparse.ArgumentTypeError("write CLIPSxCROPS, such as 5x3")
    return Views(int(match[1]), int(match[2]))


def add_model(
    parser: argparse.ArgumentParser, name: str = "MODEL", precision: str = "auto"
) -> None:
    parser.add_argument(
        "model",
        metavar=name,
        help="a workdir, an export, a .pth or safetensors file, or a Hugging Face folder or name",
    )
    add = parser.add_argument_group(f"where {name} does not say, or to change it").add_argument
    add("--num-heads", type=int, metavar="N")
    add("--decoder-num-heads", type=int, metavar="N")
    add("--num-frames", type=int, metavar="N", help="an image model given frames is inflated")
    add("--image-size", type=size, metavar="N|HxW")
    add("--positions", choices=("interpolate", "rebuild"), default="interpolate")
    add("--mean", type=numbers, metavar="R,G,B")
    add("--std", type=numbers, metavar="R,G,B")
    add("--labels", type=Path, metavar="FILE", help="class names, one a line, in the model's order")
    add("--stride", type=int, metavar="N", help="take one frame in every N")
    add("--sampling", choices=("dense", "segments"), help="segments for Something-Something")
    add("--precision", choices=("auto", "float32", "bfloat16"), default=precision)


def open_model(args: argparse.Namespace) -> "Model":
    from mae_jax.data.sources.tables import read_text
    from mae_jax.weights.load import load

    labels = args.labels and [
        name for line in read_text(args.labels).splitlines() if (name := line.strip())
    ]
    return load(args.model, labels=labels, **{name: getattr(args, name) for name in _LOAD_OPTIONS})


def add_batch_size(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--batch-size", type=int, metavar="N", help="clips at once; it does not change the result"
    )


def add_views(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--views", type=views, metavar="CLIPSxCROPS", help="(5x3; 2x3 for segments; 1x1 for images)"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")


def write_json(args: argparse.Namespace, results: object) -> None:
    if args.json:
        args.json.parent.mkdir(parents=True, exist_ok=True)
        args.json.write_text(json.dumps(results, indent=2) + "\n")
