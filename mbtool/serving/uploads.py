"""The image in a request, as a file that is read in just the way that `predict` reads one."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from flask import Request, abort

from mbtool.io.temporary import TemporaryFolder

OPEN_FILES = Path("/proc/self/fd")
DATA_URL = re.compile(r"\Adata:[^,]*;base64,")


class Upload(NamedTuple):
    content: bytes
    name: str = ""


class _JsonBody(msgspec.Struct):
    image: str
    name: str = ""


def upload_in(request: Request) -> Upload:
    """The image may be the whole body, the one file of a form, or base64 in JSON."""
    if request.mimetype == "multipart/form-data" and "boundary" in request.mimetype_params:
        files = [file for _, file in request.files.items(multi=True)]
        if len(files) != 1:
            abort(400, f"The form has {len(files)} files. Send one, as in `curl -F file=@a.jpg`.")
        return Upload(files[0].read(), files[0].filename or "")
    body = request.get_data(cache=False)
    return _in_json(body) if re.match(rb"\s*\{", body) else Upload(body)


@contextmanager
def as_file(content: bytes) -> Iterator[Path]:
    """On Linux the file is in memory and has no name, so it cannot outlast the process."""
    if hasattr(os, "memfd_create") and OPEN_FILES.is_dir():
        with os.fdopen(os.memfd_create("upload"), "wb") as file:
            file.write(content)
            file.flush()
            yield OPEN_FILES / str(file.fileno())
    else:
        with TemporaryFolder() as folder:
            (path := folder / "upload").write_bytes(content)
            yield path


def _in_json(body: bytes) -> Upload:
    try:
        given = msgspec.json.decode(body, type=_JsonBody)
        encoded = "".join(DATA_URL.sub("", given.image).split())
        return Upload(base64.b64decode(encoded, validate=True), given.name)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        abort(400, f'The JSON holds no image ({error}). Send {{"image": "ITS BYTES IN BASE64"}}.')
