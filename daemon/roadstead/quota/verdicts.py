"""What an attempt on a workload asks for, and how it can end. None of this changes anything yet."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from roadstead.model.pod import Pod
from roadstead.placement.rejection import Rejection
from roadstead.quota.amounts import Flavors, Pair, Usage, total, usage_of
from roadstead.quota.pending import Wait
from roadstead.quota.workload import Workload

# The flavors of each pod set.
Assignment = Mapping[str, Flavors]
Scores = dict[str, dict[str, int]]


class Ask(NamedTuple):
    """Pods and stand-ins by pod set, of which `needed` must find nodes."""

    workload: Workload
    sets: Mapping[str, Sequence[Pod]]
    needed: int

    @property
    def pods(self) -> list[Pod]:
        return [pod for pods in self.sets.values() for pod in pods]

    def usage(self, flavors: Assignment) -> Usage:
        return total(usage_of(pod, flavors[role]) for role, pods in self.sets.items() for pod in pods)


class Spot(NamedTuple):
    role: str
    placed: Pod
    scores: Scores | None = None
    # The key of a claim that was not the pod's own, whose room it takes.
    inherited: str | None = None


class Victim(NamedTuple):
    """A workload that goes whole, or a pod that goes with its companions."""

    who: Workload | Pod
    reason: str
    message: str


class Grant(NamedTuple):
    """It fits both quota and nodes: now or, if it `waits`, once the victims and other leavers are gone."""

    flavors: Assignment
    spots: Sequence[Spot]
    victims: Sequence[Victim] = ()
    waits: bool = False


class NoRoom(NamedTuple):
    role: str
    pod: Pod
    rejection: Rejection | None
    placed: int
    # All the pods that were to be placed, held to their flavors.
    together: Sequence[Pod] = ()


class Shortfall(NamedTuple):
    pair: Pair
    wanted: int
    missing: int


class Denial(NamedTuple):
    # As in Inadmissible.
    short: str
    message: str
    wait: Wait = Wait.QUOTA
    no_room: NoRoom | None = None
    # Whether it says nothing about other workloads that ask for the same.
    alone: bool = False
    shortfalls: Sequence[Shortfall] = ()


Verdict = Grant | Denial
