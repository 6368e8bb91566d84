"""Measure a classifier's accuracy on a dataset."""

import argparse
from pathlib import Path

from mae_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--data", required=True, help="a prepared dataset, or videos")
    parser.add_argument(
        "--split", metavar="NAME", help="(test, else validation, else the only one)"
    )
    options.add_views(parser)
    options.add_batch_size(parser)
    options.add_json(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="for predictions.jsonl and confusion.png (named after --json, else evaluation)",
    )


def run(args: argparse.Namespace) -> None:
    model = options.open_model(args)

    from mae_jax.apps.evaluate import evaluate

    out = args.out or (
        args.json.with_name(f"{args.json.stem}_details") if args.json else Path("evaluation")
    )
    results = evaluate(model, args.data, args.split, args.views, out, args.batch_size)
    options.write_json(args, results)
    for name, value in results.pop("per_class").items():
        print(f"{value:7.1%}  {name}")
    for name, value in results.items():
        print(f"{name}: {value:.2%}" if isinstance(value, float) else f"{name}: {value}")
    print(f"Predictions and the confusion matrix are in {out}.")
