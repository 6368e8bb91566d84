"""List the shipped configs, or print one."""

import argparse

from mae_jax.cli.options import accept_overrides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a config's name, or a .py file")
    accept_overrides(parser)


def run(args: argparse.Namespace) -> None:
    from mae_jax.run.config import flatten, load_config, shipped

    if args.name:
        for key, value in flatten(load_config(args.name, args.overrides)):
            print(f"{key} = {value!r}")
        return
    width = max(map(len, shipped()))
    for name in shipped():
        print(f"{name:<{width}}  {load_config(name, args.overrides).about}")
