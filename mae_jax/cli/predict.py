"""Print the top classes of videos or images."""

import argparse
from pathlib import Path

from mae_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="or a folder of videos")
    parser.add_argument("--top", type=int, default=5, metavar="N", help="classes to print (5)")
    options.add_views(parser)
    options.add_batch_size(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    from mae_jax.apps.predict import predict

    model, results = options.open_model(args), []
    try:
        for file, top in predict(model, args.files, args.views, args.top, args.batch_size):
            print(file, *(f"  {score:6.1%}  {name}" for name, score in top), sep="\n", flush=True)
            results.append({"file": str(file), "top": [{"label": n, "score": s} for n, s in top]})
    finally:
        if results:
            options.write_json(args, results)
