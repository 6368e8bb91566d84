"""Finds a config by name or path, and applies command-line overrides."""

import importlib.util
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags
from ml_collections import ConfigDict, config_flags

import mae_jax
from mae_jax.core.errors import UserError, require, require_choice, suggest

_PREFIX = "--config."


def shipped() -> dict[str, Path]:
    """The configs in the wheel or, in a checkout, beside the package."""
    package = Path(mae_jax.__file__).parent
    folder = package / "_configs" if (package / "_configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def flatten(
    settings: Mapping[str, Any] | ConfigDict, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping | ConfigDict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def load_config(name: str, overrides: Sequence[str] = ()) -> ConfigDict:
    """`name` is a shipped config or a .py file; `overrides` are `--config.key=value` flags."""
    if name.endswith(".py"):
        path = Path(name).expanduser()
        require(path.is_file(), f"The config file {path} does not exist.")
    else:
        require_choice("The config", name, shipped())
        path = shipped()[name]
    # It stays importable, so that a method defined in the file can be named as `module:Class`.
    slug = re.sub(r"\W", "_", path.stem)
    spec = importlib.util.spec_from_file_location(f"mae_jax_config_{slug}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    require(hasattr(module, "get_config"), f"{path} does not define get_config().")
    config = module.get_config()
    require(isinstance(config, ConfigDict), f"get_config() in {path} must return a ConfigDict.")
    return _override(config, overrides)


def _override(config: ConfigDict, overrides: Sequence[str]) -> ConfigDict:
    keys = [key for key, _ in flatten(config)]
    for flag in overrides:
        if flag.startswith(_PREFIX):
            key = flag.removeprefix(_PREFIX).partition("=")[0]
            if key not in keys:
                leaf = key.rpartition(".")[2]
                moved = [known for known in keys if known.rpartition(".")[2] == leaf]
                hint = f"Did you mean {' or '.join(moved)}?" if moved else suggest(key, keys)
                raise UserError(f"There is no config key {key}. {hint}")
    values, argv = flags.FlagValues(), ["mae-jax", *overrides]
    try:
        holder = config_flags.DEFINE_config_dict(
            "config", config, flag_values=values, sys_argv=argv
        )
        unused = values(argv)[1:]
    except (flags.Error, ValueError, TypeError, SyntaxError) as error:
        raise UserError(f"{error}. Overrides are written --config.key=value.") from error
    require(not unused, f"Unexpected argument: {' '.join(unused)}")
    return holder.value
