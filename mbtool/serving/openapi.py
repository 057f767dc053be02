"""The server's routes, as an OpenAPI document."""

from typing import Any

from mbtool import __version__

Schema = dict[str, Any]

TEXT, NUMBER, SWITCH = ({"type": each} for each in ("string", "number", "boolean"))
FILE = TEXT | {"format": "binary"}
REFUSALS = {
    "400": "The body holds no readable image, or the box is not valid.",
    "401": "The token is missing or wrong.",
    "403": "There is no token, and the request comes from a web page or names another host.",
    "413": "The body is too large.",
    "503": "Too many requests are waiting.",
}


def _object(*required: str, **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required)}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _reply(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _asked(name: str, description: str, schema: Schema) -> Schema:
    return {"name": name, "in": "query", "description": description, "schema": schema}


BOX = _list(NUMBER) | {"minItems": 4, "maxItems": 4}
IMAGE = _object("image", image=TEXT | {"contentEncoding": "base64"}, name=TEXT, box=BOX)
ANSWER = _object(
    "path",
    path=TEXT,
    label={"type": ["string", "null"]},
    probabilities={"type": "object", "additionalProperties": NUMBER},
    set=_list(TEXT),
    unknown=NUMBER,
    decision={"enum": ["accept", "review", "unknown", "flag", "pass"]},
    box=BOX,
    spot=_list(NUMBER),
    regions=_list(_object("box", "area", box=BOX, area=NUMBER)),
    heatmap=TEXT | {"description": "A JPEG, as a data URL."},
    error=TEXT | {"description": "In a list, why this image could not be read."},
)
PREDICT = {
    "summary": "Classify one image, or several.",
    "parameters": [
        _asked("name", "The image's name, which the answer repeats.", TEXT),
        _asked("box", "The part to classify: xmin,ymin,xmax,ymax in pixels.", TEXT),
        _asked("heatmap", "Whether to return a picture of the unusual parts.", SWITCH),
    ],
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": FILE},
            "multipart/form-data": {"schema": _object("file", file=_list(FILE))},
            "application/json": {
                "schema": {"oneOf": [IMAGE, _object("images", images=_list(IMAGE))]}
            },
        },
    },
    "responses": {
        "200": _reply(
            "The answer, or for several images a list.",
            {"oneOf": [ANSWER, _object("predictions", predictions=_list(ANSWER))]},
        ),
        **{code: _reply(text, _object("error", error=TEXT)) for code, text in REFUSALS.items()},
    },
}
DRIFT = {
    "summary": "Whether the latest images are unlike those that the classifier was checked on.",
    "responses": {
        "200": _reply(
            "The verdict.", _object("found", found=SWITCH, reasons=_list(TEXT), is_ready=SWITCH)
        ),
        "404": _reply("The classifier was not checked.", _object("error", error=TEXT)),
    },
}
HEALTH = {
    "summary": "Whether the server is ready, and which classifier it has.",
    "security": [],
    "responses": {
        "200": _reply(
            "It is.",
            _object("status", status=TEXT, classifier=_object(name=TEXT, fingerprint=TEXT)),
        )
    },
}
DESCRIPTION = {
    "openapi": "3.1.0",
    "info": {"title": "mbtool", "version": __version__},
    "paths": {"/predict": {"post": PREDICT}, "/drift": {"get": DRIFT}, "/health": {"get": HEALTH}},
    "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    "security": [{"token": []}, {}],
}
