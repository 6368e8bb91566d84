"""Turn a folder or a list of videos into a TFDS dataset."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        type=Path,
        metavar="SOURCE",
        help="a folder (flat, CLASS/ or SPLIT/CLASS/), a `path label` list, or a standard dataset",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add(
        "--layout",
        default="auto",
        help="ucf101, hmdb51, kinetics, ssv2, lists, videos, images or frames (found by itself)",
    )
    add("--videos", type=Path, metavar="DIR", help="where the videos are, if not with their lists")
    add("--fold", type=int, default=1, choices=(1, 2, 3), help="of UCF101 or HMDB51 (1)")
    add("--short-side", type=int, default=320, metavar="N", help="shrink frames to this (320)")
    add("--fps", type=float, help="bring all videos to this frame rate (default: keep each frame)")
    add("--quantizer", type=int, default=4, metavar="Q", help="JPEG: 2 is best, 31 smallest (4)")
    add("--validation", type=float, metavar="FRACTION", help="hold out this share, such as 0.1")
    add("--group", metavar="REGEX", help="paths with the same match stay in the same split")
    add("--seed", type=int, default=0, help="chooses the held-out videos (0)")
    add("--workers", type=int, metavar="N", help="videos to convert at once (one for each core)")


def run(args: argparse.Namespace) -> None:
    from mae_jax.data.encoding import StoredForm
    from mae_jax.data.holdout import hold_out
    from mae_jax.data.sources import find_source

    form = StoredForm(args.short_side, args.fps, args.quantizer)
    source = find_source(args.source, args.layout, args.videos, args.fold)
    if args.validation:
        source = hold_out(source, args.validation, args.seed, args.group)

    from mae_jax.data.prepare import prepare

    prepare(source, args.out, form, args.workers)
