"""Put runs side by side, as a table and a plot."""

import argparse
from pathlib import Path

from mae_jax.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "workdirs", nargs="+", type=Path, metavar="WORKDIR", help="or a folder of them"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("report.png"), metavar="FILE", help="the plot (report.png)"
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    from mae_jax.apps.report import as_markdown, report
    from mae_jax.core.console import say
    from mae_jax.core.errors import require_choice

    require_choice("The extension of --out", args.out.suffix.lower(), (".png", ".pdf", ".svg"))
    table = report(args.workdirs, args.out)
    options.write_json(args, table)
    print(as_markdown(table))
    say(f"Wrote {args.out}.")
