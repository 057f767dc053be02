"""Pretrained encoders in LiteRT, which starts at once and on a CPU is faster than TensorFlow."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from mbtool import runtime
from mbtool.encoders.protocol import WEIGHTS_FILE
from mbtool.files import atomic_file

FOLDER_NAME = "encoders"
LARGEST_WEIGHTS = 1_900_000_000  # bytes: a LiteRT file holds 2 GB
LARGEST_COPIED = 120_000_000  # bytes


class NotConverted(Exception):
    """An encoder could not be converted to LiteRT. The message gives the reason."""


class LiteEncoder:
    """A small model runs as two copies, each on its own images: threads within one often wait."""

    def __init__(self, path: Path) -> None:
        from ai_edge_litert.interpreter import Interpreter

        cores = runtime.cores()
        copies = min(cores, 2) if path.stat().st_size <= LARGEST_COPIED else 1
        self.copies = [Interpreter(str(path), num_threads=cores // copies) for _ in range(copies)]

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        shares = np.array_split(pixels, min(len(self.copies), len(pixels)))
        with runtime.without_banners():
            for copy in self.copies[: len(shares)]:
                copy.allocate_tensors()  # which does its work only once
        with ThreadPoolExecutor(len(shares)) as threads:
            return np.concatenate(list(threads.map(self._through, range(len(shares)), shares)))

    def _through(self, copy: int, pixels: np.ndarray) -> np.ndarray:
        interpreter, features = self.copies[copy], []
        (given,), (taken,) = interpreter.get_input_details(), interpreter.get_output_details()
        for image in pixels:
            interpreter.set_tensor(given["index"], image[None])
            interpreter.invoke()
            features.append(interpreter.get_tensor(taken["index"]))
        return np.concatenate(features)


def opened(path: Path) -> LiteEncoder | None:
    """The converted encoder at this path, or None if the file is missing or damaged."""
    try:
        return LiteEncoder(path)
    except (OSError, ValueError):
        return None


def converted(folder: Path, size: int, layered: bool, path: Path) -> LiteEncoder:
    """Convert the encoder to LiteRT, in a child process unless TensorFlow is already loaded."""
    if (folder / WEIGHTS_FILE).stat().st_size > LARGEST_WEIGHTS:
        raise NotConverted("it is too large for LiteRT.")
    try:
        with atomic_file(path) as draft:
            draft.touch()
            if "tensorflow" in sys.modules:
                _convert(folder, size, layered, draft)
            else:
                _convert_in_child(folder, size, int(layered), draft)
    except OSError as error:
        raise NotConverted(f"{path.parent} cannot be written ({error.strerror}).") from error
    return LiteEncoder(path)


def _convert_in_child(*arguments: object) -> None:
    program, nowhere = (
        [sys.executable, "-P", "-m", __name__, *map(str, arguments)],
        subprocess.DEVNULL,
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        program, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, env=environment
    ) as child:
        try:
            if child.wait():
                raise NotConverted("it could not be converted to LiteRT.")
        finally:
            child.kill()


def _convert(folder: Path, size: int, layered: bool, path: Path) -> None:
    with runtime.without_banners():
        from mbtool.encoders.network import PretrainedNetwork

        path.write_bytes(PretrainedNetwork(folder, size, layered).as_litert())


if __name__ == "__main__":
    runtime.end_with_parent()
    runtime.configure()
    _convert(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "1", Path(sys.argv[4]))
