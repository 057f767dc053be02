"""Where a pretrained encoder's weights are: in a user's folder, or on the Hugging Face hub."""

import logging
import os
from functools import partial
from pathlib import Path

from mbtool.encoders.protocol import CONFIG_FILE, WEIGHTS_FILE
from mbtool.encoders.registry import PUBLISHED
from mbtool.episode import Pretrained
from mbtool.errors import MbtoolError, UsageError
from mbtool.files import file_digest
from mbtool.waiting import Progress, Silence, download_patience, patience_from, watched
from mbtool.workspace import name_from

FILES = (CONFIG_FILE, WEIGHTS_FILE)
BLOCK_BYTES = 1 << 16

log = logging.getLogger(__name__)


def weights_folder(encoder: Pretrained, given: Path | None) -> Path:
    sources = os.environ.get("MBTOOL_SOURCES")
    shared = Path(sources, name_from(encoder.name)) if sources else None
    folder = given or (shared if shared and shared.is_dir() else _downloaded(encoder))
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise UsageError(f"{folder} lacks {' and '.join(missing)}.", _remedy(encoder))
    if file_digest(folder / WEIGHTS_FILE) != encoder.weights:
        raise MbtoolError(f"{folder} holds other weights than '{encoder.name}'.", _remedy(encoder))
    return folder


def _downloaded(encoder: Pretrained) -> Path:
    if encoder.name not in PUBLISHED:
        raise UsageError(f"The encoder '{encoder.name}' came from a folder.", _remedy(encoder))
    from unittest import mock

    import huggingface_hub.constants

    repository, revision, *_ = PUBLISHED[encoder.name]
    kept = [huggingface_hub.try_to_load_from_cache(repository, n, revision=revision) for n in FILES]
    if all(isinstance(path, str) for path in kept):
        return Path(str(kept[0])).parent
    log.info("Downloading %s from the Hugging Face hub, once.", repository)
    patience = max(download_patience(), patience_from("HF_HUB_DOWNLOAD_TIMEOUT", 0.1))
    # Plain HTTP in small blocks: otherwise a slow line cannot be told from a dead one.
    plain_http = mock.patch.multiple(
        huggingface_hub.constants, DOWNLOAD_CHUNK_SIZE=BLOCK_BYTES, HF_HUB_DISABLE_XET=True
    )
    try:
        with plain_http:
            for name in FILES:
                path = watched(partial(_download, repository, revision, name), patience, name)
    except Exception as error:  # its HTTP library's errors have no common base
        reason = error if isinstance(error, Silence) else type(error).__name__
        cause = f"{repository} could not be downloaded ({reason})."
        raise MbtoolError(cause, _remedy(encoder)) from error
    return path.parent


def _download(repository: str, revision: str, name: str, progress: Progress) -> Path:
    import huggingface_hub
    from tqdm import tqdm

    class Counting(tqdm):
        def __init__(self, total: int | None = None, initial: int = 0, **_looks: object) -> None:
            super().__init__(total=total, disable=True)
            progress.total, progress.done = total or 0, initial

        def update(self, n: float | None = 1) -> None:
            progress.add(int(n or 0))

    return Path(
        huggingface_hub.hf_hub_download(repository, name, revision=revision, tqdm_class=Counting)
    )


def _remedy(encoder: Pretrained) -> str:
    published = PUBLISHED.get(encoder.name)
    origin = (
        f" from huggingface.co/{published.repository}/tree/{published.revision}"
        if published
        else ""
    )
    return (
        f"Put its {' and '.join(FILES)}{origin} into a folder, and name that with --encoder, "
        f"or make it $MBTOOL_SOURCES/{name_from(encoder.name)}."
    )
