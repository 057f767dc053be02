"""A wait for a cluster's other workers, with a time limit.

TensorFlow's own wait never times out, and holds the GIL, so that not even Ctrl-C stops it. The
workers therefore first find each other over plain sockets.
"""

import faulthandler
import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

from mbtool.errors import MbtoolError
from mbtool.io.waiting import patience_from
from mbtool.training.distributed.cluster import Address, Cluster

PATIENCE_SECONDS, SECONDS_BETWEEN_TRIES = 300, 0.5
SECONDS_TO_START = 120  # for TensorFlow to load, on every worker

log = logging.getLogger(__name__)


@contextmanager
def meeting(cluster: Cluster) -> Iterator[None]:
    """Wait until every worker's port answers. The `with` block then connects TensorFlow."""
    patience = patience_from("MBTOOL_CONNECT_SECONDS", PATIENCE_SECONDS)
    log.info("Waiting up to %g s for all %d workers.", patience, cluster.size)
    _wait_for_ports(cluster, patience)
    _bypass_proxy(cluster)
    with os.fdopen(os.dup(2), "w") as stderr:
        # A worker may still die while TensorFlow connects, which would hang this one. This timer
        # can end the process without the GIL.
        faulthandler.dump_traceback_later(patience + SECONDS_TO_START, exit=True, file=stderr)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


def _wait_for_ports(cluster: Cluster, patience: float) -> None:
    """Listen on this worker's port until every other worker's port has answered.

    TensorFlow then takes the port over, so slower workers still get an answer from it.
    """
    deadline, own, dual = (
        time.monotonic() + patience,
        cluster.own_address,
        socket.has_dualstack_ipv6(),
    )
    missing = [address for address in cluster.addresses if address != own]
    family = socket.AF_INET6 if dual else socket.AF_INET
    with socket.create_server(("", own.port), family=family, dualstack_ipv6=dual):
        while missing := [address for address in missing if not _answers(address)]:
            if time.monotonic() > deadline:
                raise MbtoolError(
                    f"Of the workers in TF_CONFIG, {', '.join(map(str, missing))} did not answer "
                    f"within {patience:g} s.",
                    "Check that each is running, and that no firewall blocks its port. "
                    "To wait longer, set MBTOOL_CONNECT_SECONDS.",
                )
            time.sleep(SECONDS_BETWEEN_TRIES)


def _answers(address: Address) -> bool:
    try:
        with socket.create_connection(address, timeout=2):
            return True
    except OSError:
        return False


def _bypass_proxy(cluster: Cluster) -> None:
    """Exempt the cluster's hosts from $http_proxy, which gRPC would otherwise use for them."""
    variable = "no_grpc_proxy"
    before = os.environ.get(variable) or os.environ.get("no_proxy")
    hosts = [address.host for address in cluster.addresses]
    os.environ[variable] = ",".join(filter(None, [before, *hosts]))
