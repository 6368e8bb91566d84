"""Train from a config. The same command again resumes."""

import argparse

from mae_jax.cli.options import accept_overrides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a shipped config's name, or a .py file")
    parser.add_argument("--workdir", required=True, metavar="DIR", help="for checkpoints and logs")
    parser.add_argument(
        "--extend", action="store_true", help="resume although the config now asks for more steps"
    )
    accept_overrides(parser)


def run(args: argparse.Namespace) -> None:
    from mae_jax.run.config import load_config

    config = load_config(args.config, args.overrides)  # a typo fails before the slow imports

    from mae_jax.run.train import train

    train(config, args.workdir, extend=args.extend)
