"""Where a pretrained encoder's weights are: in a user's folder, or on the Hugging Face hub."""

import logging
import os
from pathlib import Path

from mbtool.downloading import DownloadError, download
from mbtool.encoders.protocol import CONFIG_FILE, WEIGHTS_FILE
from mbtool.encoders.registry import PUBLISHED
from mbtool.episode import Pretrained
from mbtool.errors import MbtoolError, UsageError
from mbtool.files import file_digest, lock_if_possible
from mbtool.waiting import download_patience, patience_from
from mbtool.workspace import name_from

FILES = (CONFIG_FILE, WEIGHTS_FILE)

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
    import huggingface_hub.constants

    repository, revision, *_ = PUBLISHED[encoder.name]
    # Where the hub's own library keeps them, so that other programs share the files.
    cache = Path(huggingface_hub.constants.HF_HUB_CACHE)
    folder = cache / f"models--{repository.replace('/', '--')}" / "snapshots" / revision
    if all((folder / name).is_file() for name in FILES):
        return folder
    patience = max(download_patience(), patience_from("HF_HUB_DOWNLOAD_TIMEOUT", 0.1))
    try:
        if huggingface_hub.constants.HF_HUB_OFFLINE:
            raise DownloadError("HF_HUB_OFFLINE is set")
        log.info("Downloading %s from the Hugging Face hub, once.", repository)
        folder.mkdir(parents=True, exist_ok=True)
        with lock_if_possible(folder.with_name(f".{revision}.lock")):
            drafts = {n: folder / f".{n}.incomplete" for n in FILES if not (folder / n).is_file()}
            for name, draft in drafts.items():
                url = huggingface_hub.hf_hub_url(repository, name, revision=revision)
                download(url, draft, patience)
            _put_in_place(drafts, encoder)
    except DownloadError as reason:
        remedy = f"Run the command again to go on, or fetch it yourself. {_remedy(encoder)}"
        raise MbtoolError(f"{repository} could not be downloaded ({reason}).", remedy) from reason
    return folder


def _put_in_place(drafts: dict[str, Path], encoder: Pretrained) -> None:
    if WEIGHTS_FILE in drafts and file_digest(drafts[WEIGHTS_FILE]) != encoder.weights:
        for draft in drafts.values():
            draft.unlink()
        raise DownloadError("the server sent other weights, or an error page")
    for name, draft in drafts.items():
        draft.replace(draft.with_name(name))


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
