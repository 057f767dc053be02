"""This process's place among those of TF_CONFIG."""

import os
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from mbtool.errors import UsageError

Role = Literal["chief", "worker"]
EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        host, _, port = text.rpartition(":")
        if not (host and port.isdecimal() and int(port) < 65_536):
            raise ValueError(f"'{text}' is not HOST:PORT")
        return cls(host.strip("[]"), int(port))

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Worker:
    type: Role
    index: int


@dataclass(frozen=True)
class Cluster:
    cluster: dict[Role, list[str]]
    task: Worker

    def __post_init__(self) -> None:
        if not 0 <= self.task.index < len(self.cluster.get(self.task.type, ())):
            raise ValueError("its task is not in its cluster")
        if self.size > 1 and len(set(self.addresses)) < self.size:
            raise ValueError("two workers have the same address")

    @property
    def size(self) -> int:
        return sum(map(len, self.cluster.values()))

    @property
    def addresses(self) -> list[Address]:
        return [Address.parse(text) for each in self.cluster.values() for text in each]

    @property
    def own_address(self) -> Address:
        return Address.parse(self.cluster[self.task.type][self.task.index])

    @property
    def is_chief(self) -> bool:
        return self.task == Worker("chief" if "chief" in self.cluster else "worker", 0)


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
