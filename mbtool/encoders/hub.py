"""Where a pretrained encoder's weights are: in a user's folder, or on the Hugging Face hub."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mbtool.encoders.hub_process import Request, download_from_hub
from mbtool.encoders.protocol import CONFIG_FILE, WEIGHTS_FILE, Published
from mbtool.encoders.registry import PUBLISHED
from mbtool.episode import Pretrained
from mbtool.errors import MbtoolError, UsageError
from mbtool.io.downloading import DownloadError
from mbtool.io.files import file_digest
from mbtool.io.waiting import download_patience, patience_from
from mbtool.workspace import name_from

FILES = (CONFIG_FILE, WEIGHTS_FILE)

log = logging.getLogger(__name__)


def weights_folder(encoder: Pretrained, given: Path | None) -> Path:
    sources = os.environ.get("MBTOOL_SOURCES")
    shared = Path(sources, name_from(encoder.name)) if sources else None
    if not (folder := given or (shared if shared and shared.is_dir() else None)):
        return _from_hub(encoder)
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise UsageError(f"{folder} lacks {' and '.join(missing)}.", _remedy(encoder))
    if file_digest(folder / WEIGHTS_FILE) != encoder.weights:
        raise MbtoolError(f"{folder} holds other weights than '{encoder.name}'.", _remedy(encoder))
    return folder


def file_beside(encoder: Pretrained, folder: Path, name: str) -> Path:
    """Another file of the encoder's, from the folder of its weights or else from the hub."""
    return folder / name if (folder / name).is_file() else _from_hub(encoder, [name]) / name


def _from_hub(encoder: Pretrained, files: Sequence[str] = FILES) -> Path:
    """The encoder's folder in the hub's own cache, which other programs share."""
    published = PUBLISHED.get(encoder.name)
    if not published or published.weights != encoder.weights:
        raise UsageError(
            f"The encoder '{encoder.name}' came from a folder.", _remedy(encoder, files)
        )
    import huggingface_hub.constants

    cache = Path(huggingface_hub.constants.HF_HUB_CACHE)
    _remove_our_leftovers(cache)
    folder, repository = _snapshot(cache, published), published.repository
    if not (wanted := [name for name in files if not _is_whole(folder / name, encoder)]):
        return folder
    patience = max(download_patience(), patience_from("HF_HUB_DOWNLOAD_TIMEOUT", 0.1))
    try:
        if huggingface_hub.constants.HF_HUB_OFFLINE:
            raise DownloadError("HF_HUB_OFFLINE is set")
        log.info("Downloading %s from the Hugging Face hub, once.", repository)
        for name in wanted:
            is_damaged = (path := folder / name).exists()
            download_from_hub(
                Request(repository, published.revision, name, str(cache), patience, is_damaged)
            )
            if not path.exists():
                raise DownloadError(f"{name} did not arrive")
            if not _is_whole(path, encoder):
                for each in (path.resolve(), path):  # so that no program takes it from the cache
                    each.unlink(missing_ok=True)
                raise DownloadError("the server sent other weights, or an error page")
    except DownloadError as reason:
        remedy = f"Run the command again, or fetch it yourself. {_remedy(encoder, files)}"
        raise MbtoolError(f"{repository} could not be downloaded ({reason}).", remedy) from reason
    return folder


def _snapshot(cache: Path, published: Published) -> Path:
    model = f"models--{published.repository.replace('/', '--')}"
    return cache / model / "snapshots" / published.revision


def _is_whole(path: Path, encoder: Pretrained) -> bool:
    return path.is_file() and (path.name != WEIGHTS_FILE or file_digest(path) == encoder.weights)


def _remove_our_leftovers(cache: Path) -> None:
    """Earlier releases left drafts, and a lock that makes the hub call a model corrupt."""
    for folder in (_snapshot(cache, each) for each in PUBLISHED.values()):
        drafts = [folder / f".{name}.incomplete" for name in FILES]
        for path in (folder.with_name(f".{folder.name}.lock"), *drafts):
            with suppress(OSError):
                path.unlink()


def _remedy(encoder: Pretrained, files: Sequence[str] = FILES) -> str:
    published = PUBLISHED.get(encoder.name)
    origin = (
        f" from huggingface.co/{published.repository}/tree/{published.revision}"
        if published
        else ""
    )
    return (
        f"Put its {' and '.join(files)}{origin} into a folder, and name that with --encoder, "
        f"or make it $MBTOOL_SOURCES/{name_from(encoder.name)}."
    )
