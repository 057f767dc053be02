"""This process's place among those of TF_CONFIG, and the replicas that it trains with."""

import logging
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import msgspec

from mbtool import runtime
from mbtool.errors import UsageError

if TYPE_CHECKING:
    from mbtool.training.replicas import Replicas

Role = Literal["chief", "worker"]
EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    type: Role
    index: int


@dataclass(frozen=True)
class Cluster:
    cluster: dict[Role, list[str]]
    task: Task

    def __post_init__(self) -> None:
        if not 0 <= self.task.index < len(self.cluster.get(self.task.type, ())):
            raise ValueError("its task is not in its cluster")

    @property
    def size(self) -> int:
        return sum(map(len, self.cluster.values()))

    @property
    def is_chief(self) -> bool:
        return self.task == Task("chief" if "chief" in self.cluster else "worker", 0)


def configured_cluster() -> Cluster | None:
    if not (text := os.environ.get("TF_CONFIG", "").strip()):
        return None
    try:
        cluster = msgspec.json.decode(text, type=Cluster)
    except msgspec.MsgspecError as error:
        raise UsageError(
            f"TF_CONFIG is not valid ({error}).", f"Unset it, or write it like {EXAMPLE}."
        ) from error
    return cluster if cluster.size > 1 else None


def connect(cluster: Cluster | None, xla: bool | None) -> "Replicas":
    """Load TensorFlow. Left open, XLA is used on a GPU: on a CPU it is slower."""
    if cluster:
        log.info("Waiting for all %d workers.", cluster.size)
    with runtime.starting_tensorflow():
        import tensorflow as tf

        from mbtool.training.replicas import Replicas

        strategy = tf.distribute.MultiWorkerMirroredStrategy() if cluster else None
        devices = runtime.device_names()
        if not strategy and len(devices) > 1:
            strategy = tf.distribute.MirroredStrategy(devices)
    return Replicas(strategy, xla=runtime.device_kind() == "GPU" if xla is None else xla)
