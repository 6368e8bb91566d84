"""Prepare videos, pre-train a small VideoMAE and draw the results, in a few minutes on a CPU."""

import argparse
from pathlib import Path

from mae_jax.cli.options import accept_overrides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "videos", nargs="?", type=Path, metavar="VIDEOS", help="a folder or list (else: generated)"
    )
    parser.add_argument(
        "--workdir", type=Path, default=Path("mae_jax_demo"), metavar="DIR", help="(mae_jax_demo)"
    )
    accept_overrides(parser)


def run(args: argparse.Namespace) -> None:
    from mae_jax.apps.demo import demo

    demo(args.videos, args.workdir, args.overrides)
