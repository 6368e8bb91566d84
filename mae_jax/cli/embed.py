"""Write the features of videos, for each video or each sliding window."""

import argparse
from pathlib import Path

from mae_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="or a folder of videos")
    add("--out", type=Path, required=True, metavar="DIR", help="gets NAME.npy for each video")
    add("--windows", action="store_true", help="keep a row for each window, not their mean")
    add("--step", type=int, metavar="FRAMES", help="between windows (the length of one)")
    options.add_batch_size(parser)


def run(args: argparse.Namespace) -> None:
    from mae_jax.apps.embed import embed

    embed(options.open_model(args), args.files, args.out, args.windows, args.step, args.batch_size)
