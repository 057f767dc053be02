"""Converting a pretrained encoder to a LiteRT file, which runs without TensorFlow."""

import logging
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs

from mbtool.encoders.checksums import append_checksum, is_sound
from mbtool.encoders.protocol import WEIGHTS_FILE
from mbtool.episode import Pretrained
from mbtool.io.files import atomic_file, file_digest
from mbtool.io.waiting import SECONDS_BETWEEN_LOOKS
from mbtool.process import runtime
from mbtool.process.threads import leave_if_abandoned
from mbtool.runs.run import Run

LARGEST_WEIGHTS = 1_900_000_000  # bytes: a LiteRT file holds 2 GB

log = logging.getLogger(__name__)


class NotConverted(Exception):
    """An encoder could not be converted to LiteRT. The message gives the reason."""


def encoders_folder() -> Path:
    """Where converted encoders are kept, for all of this user's workspaces."""
    given = os.environ.get("MBTOOL_ENCODERS")
    return Path(given) if given else platformdirs.user_cache_path("mbtool", False) / "encoders"


def bundled_name(sha256: str) -> str:
    """The file name of a bundle's encoder. It is its digest, so it never stands in for another."""
    return f"bundled-{sha256}.tflite"


def is_unpacked(path: Path, sha256: str) -> bool:
    """Whether a bundle's encoder is there and undamaged. An older one has only its digest."""
    return is_sound(path) or (path.is_file() and file_digest(path) == sha256)


def bundled_encoders(run: Run) -> dict[str, Path]:
    """Those of a run's bundled encoders that are sound on this machine, by their identities."""
    found = {}
    for identity, sha256 in run.bundled.items():
        for path in (folder / bundled_name(sha256) for folder in (run.folder, encoders_folder())):
            if is_unpacked(path, sha256):
                found[identity] = path
                break
            if path.exists():
                log.warning("Not using %s, which is damaged. Using its bundle mends it.", path)
    return found


def convert(folder: Path, encoder: Pretrained, path: Path) -> None:
    """Convert the encoder, in a child process unless TensorFlow is already loaded."""
    if (folder / WEIGHTS_FILE).stat().st_size > LARGEST_WEIGHTS:
        raise NotConverted("it is too large for LiteRT.")
    try:
        with atomic_file(path, sources=()) as draft:
            draft.touch()
            if "tensorflow" in sys.modules:
                _convert(folder, encoder, draft)
            else:
                _convert_in_child(folder, msgspec.json.encode(encoder).decode(), draft)
            append_checksum(draft)
    except OSError as error:
        raise NotConverted(
            f"{path.parent} cannot be written ({error.strerror}). "
            "Set MBTOOL_ENCODERS to a folder that can."
        ) from error


def _convert_in_child(*arguments: object) -> None:
    program, nowhere = (
        [sys.executable, "-P", "-m", __name__, *map(str, arguments)],
        subprocess.DEVNULL,
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        program,
        stdin=subprocess.PIPE,
        stdout=nowhere,
        stderr=nowhere,
        env=environment,
        process_group=0,  # or Ctrl+C would look like a conversion that failed
    ) as child:
        try:
            while child.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(SECONDS_BETWEEN_LOOKS)
                leave_if_abandoned()
            if child.returncode:
                raise NotConverted("it could not be converted to LiteRT.")
        finally:
            child.kill()


def _convert(folder: Path, encoder: Pretrained, path: Path) -> None:
    with runtime.without_banners():
        from mbtool.encoders.network import PretrainedNetwork

        path.write_bytes(PretrainedNetwork(folder, encoder).as_litert())


if __name__ == "__main__":
    runtime.end_with_parent()
    runtime.configure()
    described = msgspec.json.decode(sys.argv[2], type=Pretrained)
    _convert(Path(sys.argv[1]), described, Path(sys.argv[3]))
