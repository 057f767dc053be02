"""The images in a request, and what is asked about them."""

import base64
import re
from typing import NamedTuple

import msgspec
from flask import Request, abort

from mbtool.errors import MbtoolError
from mbtool.images.boxes import NAMED_PART, box_of, numbers_in
from mbtool.inference import ImageRef

MOST_IMAGES = 100
DATA_URL = re.compile(r"\Adata:[^,]*;base64,")


class Upload(NamedTuple):
    images: list[ImageRef]
    is_list: bool  # and so is answered with a list, however long
    wants_heatmap: bool


class _Image(msgspec.Struct):
    image: str
    name: str = ""
    box: tuple[float, float, float, float] | None = None


class _Body(msgspec.Struct):
    images: list[_Image] | None = None
    heatmap: bool = False


def upload_in(request: Request) -> Upload:
    """An image may be the whole body, a file of a form, or base64 in JSON."""
    asked, is_list = dict(request.args.items()), False
    if request.mimetype == "multipart/form-data" and "boundary" in request.mimetype_params:
        asked |= request.form.items()
        found = [(x.read(), x.filename or "", "") for _, x in request.files.items(multi=True)]
    elif re.match(rb"\s*\{", body := request.get_data(cache=False)):
        found, whole = _in_json(body)
        is_list, asked = (
            whole.images is not None,
            asked | ({"heatmap": "1"} if whole.heatmap else {}),
        )
    else:
        found = [(body, "", "")]
    if not 1 <= len(found) <= MOST_IMAGES:
        abort(
            400,
            f"There are {len(found)} files. Send 1 to {MOST_IMAGES}, as in `curl -F file=@a.jpg`.",
        )
    is_list |= len(found) > 1
    images = [
        _image(content, name if is_list else asked.get("name", name), box or asked.get("box", ""))
        for content, name, box in found
    ]
    return Upload(images, is_list, asked.get("heatmap", "").lower() in ("1", "true", "yes"))


def _image(content: bytes, name: str, box: str) -> ImageRef:
    if named := NAMED_PART.fullmatch(name):
        name, box = named[1], box or named[2]
    if not box:
        return ImageRef(name, source=content)
    if len(cells := box.split(",")) != 4:
        abort(400, f"The box '{box}' is not four numbers. Give xmin,ymin,xmax,ymax in pixels.")
    try:
        return ImageRef(name, box_of(numbers_in(cells, "The request"), "The request"), content)
    except MbtoolError as error:
        abort(400, error.cause)


def _in_json(body: bytes) -> tuple[list[tuple[bytes, str, str]], _Body]:
    try:
        whole = msgspec.json.decode(body, type=_Body)
        given = [msgspec.json.decode(body, type=_Image)] if whole.images is None else whole.images
        encoded = ("".join(DATA_URL.sub("", each.image).split()) for each in given)
        return [
            (base64.b64decode(text, validate=True), each.name, ",".join(map(str, each.box or ())))
            for text, each in zip(encoded, given, strict=True)
        ], whole
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        abort(400, f'The JSON holds no image ({error}). Send {{"image": "ITS BYTES IN BASE64"}}.')
