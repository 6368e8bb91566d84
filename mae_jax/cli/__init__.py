"""The `mae-jax` command. Each subcommand imports what it needs only when it runs."""

import argparse
import sys
from collections.abc import Sequence

from mae_jax.cli import (
    configs,
    convert,
    demo,
    embed,
    evaluate,
    predict,
    prepare,
    report,
    sweep,
    train,
    visualize,
)
from mae_jax.core import environment
from mae_jax.core.errors import Stopped, UserError

_COMMANDS = (
    demo,
    prepare,
    train,
    configs,
    evaluate,
    predict,
    embed,
    visualize,
    convert,
    sweep,
    report,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 2 for bad input, 1 for a system fault, and 128 + N after signal N."""
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="mae-jax", description="Pre-train vision transformers on video, without labels."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        summary, name = command.__doc__, command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        subparser.set_defaults(run=command.run)
        command.add_arguments(subparser)
    args, rest = parser.parse_known_args(argv)
    if rest and "overrides" not in args:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.overrides = rest

    environment.configure(*argv)
    try:
        return args.run(args) or 0
    except (UserError, OSError) as error:
        print(f"mae-jax: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        print("mae-jax: interrupted", file=sys.stderr)
        return 130
    except Stopped as stop:
        return 128 + stop.signal_number
