"""Several prepared data sets as one. Each is a domain, and a task is drawn from one domain."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mbtool.data.dataset import Dataset
from mbtool.data.prepare import PrepareOptions, prepare
from mbtool.data.sources.source import LabelledImages, Source
from mbtool.data.store import ROWS_AT_ONCE
from mbtool.episode import InputFormat
from mbtool.errors import UsageError
from mbtool.images.decoding import from_pixels
from mbtool.io.files import digest
from mbtool.workspace import Workspace

LONGEST_NAME = 60

log = logging.getLogger(__name__)


def join(
    workspace: Workspace,
    given: Sequence[Dataset],
    options: PrepareOptions,
    held_out: Mapping[str, Sequence[Dataset]] | None = None,
) -> Dataset:
    """Prepare several data sets as one. `held_out` has whole domains for "val" and "test"."""
    roles = [(each, None if each.has_split("train") else "train") for each in given]
    roles += [(each, split) for split, sets in (held_out or {}).items() for each in sets]
    members = [dataset for dataset, _ in roles]
    _check_alike(members)
    if all(role == "train" for _, role in roles):
        roles = _with_the_last_held_out(members)
    elif not any(role in (None, "val") for _, role in roles):
        raise UsageError("Training needs a domain to validate on.", "Name one with --val.")
    splits = {
        f"{dataset.name}/{stored.name}": role or stored.split
        for dataset, role in roles
        for stored in dataset.store.classes
    }
    first, wanted = members[0].info, _common_format(members, options.size)

    def rows(_scratch: Path, _folder: Path | None) -> LabelledImages:
        for dataset in members:
            for stored in dataset.store.classes:
                name, end = f"{dataset.name}/{stored.name}", stored.start + stored.count
                for start in range(stored.start, end, ROWS_AT_ONCE):
                    chosen = np.arange(start, min(start + ROWS_AT_ONCE, end))
                    if wanted.has_images:
                        yield from ((name, from_pixels(x)) for x in dataset.pixels(chosen, wanted))
                    else:
                        yield from ((name, x) for x in dataset.inputs(chosen, wanted))

    source = Source(
        name=_name_for(members),
        size=wanted.size,
        channels=wanted.channels,
        episodes=first.episodes,
        split_rule=lambda _names: splits,
        fetch=rows,
        kind=wanted.kind,
        digest=digest([each.info.store.fingerprint for each in members], splits),
        encoder=first.encoder,
        pretrained=first.pretrained,
        uneven=True,
        domains=tuple(each.name for each in members),
    )
    return prepare(workspace, source, replace(options, folder=None, size=None))


def _check_alike(members: Sequence[Dataset]) -> None:
    first, names = members[0], [each.name for each in members]
    for other in members:
        if names.count(other.name) > 1:
            raise UsageError(f"Two of the data sets are named '{other.name}'.", "Give each once.")
        if other.info.store.is_regression or other.info.domains:
            raise UsageError(
                f"'{other.name}' cannot be one domain of several.",
                "Name data sets of classes that are not joined from others already.",
            )
        if other.info.encoder != first.info.encoder:
            raise UsageError(
                f"'{first.name}' and '{other.name}' do not hold the same kind of input.",
                "Prepare them all with the same --encoder and --size, or all with no encoder.",
            )


def _with_the_last_held_out(members: Sequence[Dataset]) -> list[tuple[Dataset, str | None]]:
    """Give whole data sets to the splits: the last one or two go to validation and testing."""
    held_out = ["val", "test"][: len(members) - 1]
    splits = ["train"] * (len(members) - len(held_out)) + held_out
    for dataset, split in list(zip(members, splits, strict=True))[-len(held_out) :]:
        log.info("'%s' is the %s split. Choose another with --%s.", dataset.name, split, split)
    return list(zip(members, splits, strict=True))


def _common_format(members: Sequence[Dataset], size: int | None) -> InputFormat:
    formats = [each.input_format for each in members]
    return replace(
        formats[0],
        size=(formats[0].has_images and size) or max(each.size for each in formats),
        channels=max(each.channels for each in formats),
        drawings=all(each.drawings for each in formats),
    )


def _name_for(members: Sequence[Dataset]) -> str:
    names = [each.name for each in members]
    if len(whole := "+".join(names)) <= LONGEST_NAME:
        return whole
    return f"{names[0][:LONGEST_NAME]}+{len(names) - 1}-{digest(names)[:6]}"
