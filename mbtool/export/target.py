"""Where an export may go: never over anything but an earlier export."""

from pathlib import Path

from mbtool.data.names import some_of
from mbtool.errors import MbtoolError

METADATA_FILE = "metadata.json"
SAVED_MODEL = {
    METADATA_FILE,
    "saved_model.pb",
    "fingerprint.pb",
    "variables",
    "assets",
    ".DS_Store",
}


def metadata_beside(model_file: Path) -> Path:
    return model_file.with_name(f"{model_file.name}.{METADATA_FILE}")


def check_target(out: Path, tflite: bool, force: bool) -> None:
    if not out.exists() or (not tflite and out.is_dir() and not any(out.iterdir())):
        return
    marks = [out, metadata_beside(out)] if tflite else [out / METADATA_FILE, out / "saved_model.pb"]
    if not all(path.is_file() for path in marks):
        raise MbtoolError(
            f"{out} exists, and is no export of this format.", "Choose another --out."
        )
    if not tflite and (others := sorted({each.name for each in out.iterdir()} - SAVED_MODEL)):
        raise MbtoolError(
            f"{out} also holds {some_of(others)}, which would be lost.", "Choose another --out."
        )
    if not force:
        raise MbtoolError(f"{out} exists.", "Choose another --out, or replace it with --force.")
