"""The files that an export of each format takes up."""

from pathlib import Path

from mbtool.io.outputs import check_forced, through_link
from mbtool.io.replacing import restore

METADATA_FILE = "metadata.json"
SAVED_MODEL_FILES = (METADATA_FILE, "saved_model.pb", "fingerprint.pb", "variables/variables.*")


def metadata_beside(model_file: Path) -> Path:
    return model_file.with_name(f"{model_file.name}.{METADATA_FILE}")


def check_target(out: Path, style: str, force: bool) -> None:
    if style != "savedmodel":
        files = [out] if style == "bundle" else [out, metadata_beside(out)]
        taken = [each for each in files if each.exists()]
        taken.sort(key=Path.is_file)  # so that the message names a folder that is in the way
        is_export = all(each.is_file() for each in taken)
    else:
        restore(through_link(out))
        taken = [out] if out.is_file() or (out.is_dir() and any(out.iterdir())) else []
        is_export = all((out / name).is_file() for name in SAVED_MODEL_FILES[:2])
    if taken:
        check_forced(str(taken[0]), force, "export of this format", is_export)
