"""List the paper's studies, or run one."""

import argparse
import shlex
from pathlib import Path

from mae_jax.core.errors import require

_STAGES = {"pretrain": "videomae_ssv2_base", "finetune": "finetune_ssv2_base"}  # the paper's


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="leave it out to list them")
    add("--data", help="labelled videos, for both stages")
    add("--workdir", type=Path, metavar="DIR", help="gets ARM/pretrain and ARM/finetune")
    for stage, config in _STAGES.items():
        add(f"--{stage}", default=config, metavar="CONFIG", help=f"({config})")
    add("--other-data", metavar="DATA", help="what the transfer study also pre-trains on")
    add("--dry-run", action="store_true", help="print the commands, to run them elsewhere")
    parser.set_defaults(overrides=[])
    parser.epilog = "--config.KEY=VALUE changes both stages; "
    parser.epilog += "--pretrain.KEY=VALUE and --finetune.KEY=VALUE change one."


def run(args: argparse.Namespace) -> int:
    from mae_jax.apps import sweeps

    if not args.name:
        for name, sweep in sweeps.SWEEPS.items():
            print(f"{name:<22} {sweep.about}")
        return 0
    require(args.data and args.workdir, "A sweep needs --data and --workdir.")
    flags = {stage: [f"--config.data.path={args.data}"] for stage in _STAGES}
    for flag in args.overrides:
        scope, _, setting = flag.removeprefix("--").partition(".")
        require(scope in ("config", *_STAGES) and "=" in setting, f"Unexpected argument: {flag}")
        for stage in _STAGES if scope == "config" else [scope]:
            flags[stage].append(f"--config.{setting}")
    pretrain, finetune = (sweeps.Stage(getattr(args, stage), flags[stage]) for stage in _STAGES)
    planned = list(sweeps.commands(args.name, pretrain, finetune, args.workdir, args.other_data))
    planned.append(["report", str(args.workdir), "--out", str(args.workdir / "report.png")])
    if not args.dry_run:
        return sweeps.launch(planned)
    for arguments in planned:
        print(shlex.join(["mae-jax", *arguments]))
    return 0
