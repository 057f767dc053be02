"""The page in Firefox, driven by its own protocol, Marionette: Playwright needs a patched build."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import pytest

from tests.labelling.conftest import labels, write_labels

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # WebDriver's key for an element's id


def awaited(attempt):
    for _ in range(600):
        with suppress(OSError, ValueError):
            if outcome := attempt():
                return outcome
        time.sleep(0.1)
    raise TimeoutError


@pytest.fixture
def preferences():
    """Any request that is not for the page goes to a port of ours, on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield {"marionette.port": 0, "network.proxy.type": 1} | {
            f"network.proxy.{scheme}{key}": value
            for scheme in ("http", "ssl")
            for key, value in zip(("", "_port"), closed.getsockname(), strict=True)
        }


@pytest.fixture
def firefox(tmp_path, preferences):
    (profile := tmp_path / "profile").mkdir()
    lines = (f"user_pref({json.dumps(pair)[1:-1]});" for pair in preferences.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = awaited(lambda: int((profile / "MarionetteActivePort").read_text()))
            with (
                socket.create_connection(("127.0.0.1", port), 60) as line,
                line.makefile("rb") as file,
            ):

                def heard():
                    return json.loads(file.read(int(b"".join(iter(lambda: file.read(1), b":")))))

                def ask(action, **arguments):
                    message = json.dumps([0, 0, f"WebDriver:{action}", arguments])
                    line.sendall(f"{len(message)}:{message}".encode())
                    *_, error, result = heard()
                    assert not error
                    return result.get("value")

                heard()
                ask("NewSession", timeouts={"implicit": 30_000})
                yield ask
        finally:
            process.terminate()


@pytest.mark.skipif(not FIREFOX, reason="needs Firefox")
def test_a_key_and_a_typed_class_label_their_images(start, firefox):
    def found(selector):
        return firefox("FindElement", using="css selector", value=selector)[ELEMENT]

    write_labels(2)
    firefox("Navigate", url=start()[1])
    first = firefox("GetElementAttribute", id=found("#grid .current img"), name="alt")
    firefox("ElementSendKeys", id=found("#grid"), text="2n")
    second = firefox("GetElementAttribute", id=found("#grid .current img"), name="alt")
    firefox("ElementSendKeys", id=found("#picker input"), text="日本\ue007")
    awaited(lambda: second in labels())
    assert (labels()[first], labels()[second]) == ("hook", "日本")
