"""Where a pretrained encoder's weights are: in a user's folder, or on the Hugging Face hub."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

from mbtool.episode import Pretrained
from mbtool.errors import MbtoolError, UsageError
from mbtool.files import file_digest
from mbtool.workspace import name_from

WEIGHTS_FILE = "model.safetensors"
FILES = ("config.json", WEIGHTS_FILE)
DEFAULT_SIZE = 168

log = logging.getLogger(__name__)


class Published(NamedTuple):
    repository: str
    weights: str  # their SHA-256


ENCODERS = {
    "dinov2-small": Published(
        "facebook/dinov2-small",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "resnet-18": Published(
        "timm/resnet18.a1_in1k",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
}


def encoder_named(name: str, size: int | None) -> tuple[Pretrained, Path | None] | None:
    """A published encoder, or the one in a folder along with that folder; else None."""
    size = size or DEFAULT_SIZE
    for known, published in ENCODERS.items():
        if name.replace("-", "") == known.replace("-", "") or name == published.repository:
            return Pretrained(known, published.weights, size), None
    folder = Path(name)
    if not (folder / WEIGHTS_FILE).is_file():
        return None
    weights = file_digest(folder / WEIGHTS_FILE)
    names = {published.weights: known for known, published in ENCODERS.items()}
    return Pretrained(names.get(weights, folder.resolve().name), weights, size), folder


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
    if encoder.name not in ENCODERS:
        raise UsageError(f"The encoder '{encoder.name}' came from a folder.", _remedy(encoder))
    import huggingface_hub

    repository = ENCODERS[encoder.name].repository
    kept = [huggingface_hub.try_to_load_from_cache(repository, name) for name in FILES]
    if all(isinstance(path, str) for path in kept):
        return Path(str(kept[0])).parent
    log.info("Downloading %s from the Hugging Face hub, once.", repository)
    huggingface_hub.utils.disable_progress_bars()
    try:
        return Path(huggingface_hub.snapshot_download(repository, allow_patterns=list(FILES)))
    except Exception as error:  # its HTTP library's errors have no common base
        cause = f"{repository} could not be downloaded ({type(error).__name__})."
        raise MbtoolError(cause, _remedy(encoder)) from error


def _remedy(encoder: Pretrained) -> str:
    published = ENCODERS.get(encoder.name)
    origin = f" from huggingface.co/{published.repository}" if published else ""
    return (
        f"Put its {' and '.join(FILES)}{origin} into a folder, and name that with --encoder, "
        f"or make it $MBTOOL_SOURCES/{name_from(encoder.name)}."
    )
