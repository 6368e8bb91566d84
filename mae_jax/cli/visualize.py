"""Draw what a model does with a video."""

import argparse
from pathlib import Path

from mae_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(required=True, metavar="KIND")
    summary = "the original, masked and reconstructed clip, at several mask ratios"
    reconstruction = kinds.add_parser("reconstruction", help=summary, description=summary)
    options.add_model(reconstruction)
    add = reconstruction.add_argument
    add("video", type=Path, metavar="VIDEO")
    add("--out", type=Path, required=True, metavar="FILE", help=".gif, .webp, .png or .mp4")
    add("--ratios", type=float, nargs="+", default=[0.5, 0.75, 0.9], help="(0.5 0.75 0.9)")
    add("--start", type=float, metavar="SECONDS", help="where the clip starts (the middle)")
    add("--seed", type=int, default=0, help="chooses the masks (0)")


def run(args: argparse.Namespace) -> None:
    from mae_jax.apps.reconstruction import draw_reconstruction

    draw_reconstruction(
        options.open_model(args), args.video, args.out, args.ratios, args.start, args.seed
    )
