"""Arguments that several commands share."""

import argparse


def accept_overrides(parser: argparse.ArgumentParser) -> None:
    """Leaves `--config.key=value` flags in `args.overrides`."""
    parser.set_defaults(overrides=[])
    parser.epilog = (
        "Change any setting with --config.KEY=VALUE, such as --config.data.path=videos or "
        "--config.steps=1000. `mae-jax configs NAME` prints every key."
    )
