"""Where an export may be written.

Nothing is replaced without --force, and a folder with files in it only if it is an earlier export.
"""

from pathlib import Path

from mbtool.errors import MbtoolError
from mbtool.io.outputs import through_link
from mbtool.io.replacing import restore

METADATA_FILE = "metadata.json"
SAVED_MODEL_FILES = (METADATA_FILE, "saved_model.pb", "fingerprint.pb", "variables/variables.*")


def metadata_beside(model_file: Path) -> Path:
    return model_file.with_name(f"{model_file.name}.{METADATA_FILE}")


def check_target(out: Path, style: str, force: bool) -> None:
    if style != "savedmodel":
        files = [out] if style == "bundle" else [out, metadata_beside(out)]
        taken = [each for each in files if each.exists()]
        is_replaceable = all(each.is_file() for each in taken)
    else:
        restore(through_link(out))
        taken = [out] if out.is_file() or (out.is_dir() and any(out.iterdir())) else []
        is_replaceable = all((out / name).is_file() for name in SAVED_MODEL_FILES[:2])
    if taken and not is_replaceable:
        cause = f"{out} exists, and is no export of this format."
        raise MbtoolError(cause, "Choose another --out.")
    if taken and not force:
        raise MbtoolError(
            f"{taken[0]} exists.", "Choose another --out, or replace it with --force."
        )
