"""Finds a plug-in by its built-in name, or by `module:Name`."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from mae_jax.core.errors import UserError, require_choice


def resolve(key: str, kind: str, built_in: Mapping[str, str]) -> Any:
    """Imports what `kind` names. `key` is the setting that it came from, for errors."""
    if ":" not in kind:
        require_choice(key, kind, built_in)
    try:
        return pkgutil.resolve_name(built_in.get(kind, kind))
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"{key}={kind} cannot be imported: {error}") from error
