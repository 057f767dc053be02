"""The presets of earlier releases, so that the command that started a run can still resume it.

Each release-N.json holds every preset of one release, by method, domain and name. Never change one.
"""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from mbtool.episode import Domain
from mbtool.settings.recipe import Recipe


def released_presets(method: str, preset: str, domain: Domain) -> Iterator[Recipe]:
    for path in sorted(Path(__file__).parent.glob("release-*.json")):
        recipes = msgspec.json.decode(path.read_bytes(), type=dict[str, Recipe])
        if recipe := recipes.get(f"{method} {domain} {preset}"):
            yield recipe
