"""Write a model for transformers, timm, the official VideoMAE code, or mae_jax."""

import argparse
from pathlib import Path

from mae_jax.cli import options
from mae_jax.core.errors import require_unused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser, "SRC", precision="float32")
    parser.add_argument(
        "destination", type=Path, metavar="DST", help="a new folder, or a .pth or .safetensors file"
    )
    parser.add_argument("--to", required=True, choices=("hf", "official", "timm", "jax"))
    parser.add_argument("--verify", action="store_true", help="run it in PyTorch too, and compare")


def run(args: argparse.Namespace) -> int:
    from mae_jax.weights.export import export
    from mae_jax.weights.verify import TOLERANCE, largest_difference

    require_unused(args.destination)
    model = options.open_model(args)
    export(model, args.destination, args.to)
    print(f"Wrote {args.destination}.")
    if not args.verify:
        return 0
    difference = largest_difference(model, args.destination, args.to)
    print(f"Largest difference between JAX and PyTorch: {difference:.2e}")
    return int(not difference < TOLERANCE)
