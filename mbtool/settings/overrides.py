"""Changes to a recipe, from --config and --set, as dotted keys."""

import dataclasses
import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from mbtool.errors import UsageError, unknown_name
from mbtool.settings.recipe import Block, Recipe
from mbtool.settings.sections import as_section

LARGEST_TOML = 1 << 20  # bytes


def flatten(settings: Any, prefix: str = "") -> dict[str, Any]:
    """Nested settings as {'section.key': value}."""
    flat: dict[str, Any] = {}
    for key, value in _as_dict(settings).items():
        if isinstance(value, dict):
            flat |= flatten(value, prefix if key == "own" else f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = value
    return flat


def override(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    known, tree = flatten(recipe), _as_dict(recipe)
    for name, section in tree["own"].items():  # `flatten` leaves out a setting that is None
        known |= {f"{name}.{key}": None for key, value in section.items() if value is None}
    for key, value in changes.items():
        if key not in known:
            raise unknown_name("setting of this method", key, known)
        if isinstance(value, float) and not math.isfinite(value):
            raise UsageError(f"{key} cannot be {value}.", "Give a finite number.")
        *sections, leaf = key.split(".")
        branch = tree["own"] if sections[0] in recipe.own else tree
        for section in sections:
            branch = branch[section]
        branch[leaf] = value
    try:
        own = {name: as_section(name, tree["own"][name], type(x)) for name, x in recipe.own.items()}
        changed = msgspec.convert(tree | {"own": own}, Recipe)
    except (msgspec.ValidationError, ValueError) as error:
        raise invalid_setting(error) from error
    block_keys = [field.name for field in dataclasses.fields(Block)]
    for key in (key for block in changes.get("network.blocks", ()) for key in block):
        if key not in block_keys:
            raise unknown_name("setting of a block", key, block_keys)
    return changed


def invalid_setting(error: Exception) -> UsageError:
    reason = str(error).replace("`$.", "`")
    return UsageError(f"A setting is not valid: {reason}.", "See docs/settings.md.")


def parse_assignment(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML or else a bare word."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise UsageError(f"'{text}' has no equals sign.", "Write KEY=VALUE, as in inner.steps=3.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def read_config(path: Path) -> dict[str, Any]:
    return flatten(read_toml(path))


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_TOML:
        raise UsageError(f"{path} is larger than 1 MB.", "Name a TOML file of settings.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        remedy = "Correct it, with straight quotes and plain spaces, and save it as UTF-8."
        raise UsageError(f"{path} is not valid TOML ({error}).", remedy) from error


def _as_dict(settings: Any) -> dict[str, Any]:
    return settings if isinstance(settings, dict) else dataclasses.asdict(settings)
