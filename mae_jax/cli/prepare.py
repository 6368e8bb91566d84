"""Turn a folder or a list of videos into a TFDS dataset."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        type=Path,
        metavar="SOURCE",
        help="a folder (flat, CLASS/ or SPLIT/CLASS/), or a list of `path label` lines",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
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
    from mae_jax.data.sources import find_records

    form = StoredForm(args.short_side, args.fps, args.quantizer)
    records = find_records(args.source)
    if args.validation:
        records = hold_out(records, args.validation, args.seed, args.group)

    from mae_jax.data.prepare import prepare

    prepare(records, args.out, form, args.workers)
