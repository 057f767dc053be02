"""Eight clients on `mbtool serve`, beside `predict` on the same photographs. Prints JSON.

    python benchmarks/serve_load.py FOLDER [--minutes 10]

FOLDER is as for photos.py. The clients share the machine with the server.
"""

import http.client
import itertools
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from urllib.parse import urlsplit

import click
import psutil
from domains import folder_argument
from predict_speed import Release, write_photographs

CLIENTS, MINUTE = 8, 60


def asking(address: str, images: list[bytes], until: float) -> int:
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    for answered, image in enumerate(itertools.cycle(images)):
        if time.monotonic() > until:
            return answered
        connection.request("POST", "/predict", image)
        assert "label" in json.load(connection.getresponse())
    return 0


@click.command(help=__doc__)
@folder_argument
@click.option("--minutes", default=10)
def main(folder: Path, minutes: int) -> None:
    domains = folder.resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_photographs(domains)
        release = Release("mbtool", None)
        images = [each.read_bytes() for each in sorted(Path("queries").glob("*/*"))]
        by_command = len(images) / release.predict("saved", "queries")["seconds"]
        command = [sys.executable, "-m", "mbtool", "serve", "saved"]
        with (
            release.chosen(),
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        ):
            address, start, megabytes = server.stdout.readline().strip(), time.monotonic(), []
            with ThreadPoolExecutor(CLIENTS) as threads:
                until = start + MINUTE * minutes
                clients = [threads.submit(asking, address, images, until) for _ in range(CLIENTS)]
                for _ in range(minutes):
                    time.sleep(MINUTE)
                    megabytes.append(psutil.Process(server.pid).memory_info().rss >> 20)
            by_server = sum(each.result() for each in clients) / (time.monotonic() - start)
            server.terminate()
    report = {"command": by_command, "server": by_server, "megabytes_each_minute": megabytes}
    click.echo(json.dumps(report))


if __name__ == "__main__":
    main()
