import json
import shutil
import subprocess

import pytest

needs_browser = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


def seen_in_browser(page, folder):
    """The JSON that a script of the page leaves between two words FOUND."""
    (folder / "page.html").write_text(page)
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = [
        "chromium",
        *flags,
        f"--user-data-dir={folder}/profile",
        (folder / "page.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(dom.split("FOUND")[1])
