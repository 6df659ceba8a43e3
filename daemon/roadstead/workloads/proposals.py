"""What an attempt asks for, and what it proposes. None of this changes anything yet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

from roadstead.model.pod import Pod
from roadstead.placement.group import Placement
from roadstead.placement.rejection import Rejection
from roadstead.workloads.amounts import Flavors, Usage, add_to, total
from roadstead.workloads.denials import Denial
from roadstead.workloads.model import Workload

# By pod set.
SetFlavors = Mapping[str, Flavors]


def runs_of(pods: Iterable[Pod]) -> Iterator[tuple[Pod, int]]:
    """The first of each run of pods that are charged the same, and its length."""
    for _, run in groupby(pods, _charged_by):
        alike = list(run)
        yield alike[0], len(alike)


def _charged_by(pod: Pod) -> object:
    return pod.key if pod.gpu_share or pod.shape.spec.resource_claims else pod.shape


class Ask(NamedTuple):
    """Pods and placeholders by pod set, of which `needed` must find nodes."""

    workload: Workload
    sets: Mapping[str, Sequence[Pod]]
    needed: int

    @property
    def pods(self) -> list[Pod]:
        return [pod for pods in self.sets.values() for pod in pods]

    def usage(self, flavors: SetFlavors) -> Usage:
        usage: Usage = {}
        for name, pods in self.sets.items():
            for pod, count in runs_of(pods):
                add_to(usage, self.workload.usage_of(pod, flavors[name]), count)
        return usage


class Victim(NamedTuple):
    """A workload that goes whole, or one pod."""

    who: Workload | Pod
    reason: str
    message: str


class Proposal(Struct, frozen=True, gc=False):
    """It fits both nodes and quota: now or, if it `waits`, once the victims and other leavers are gone."""

    placements: Sequence[Placement]
    flavors: SetFlavors | None = None
    victims: Sequence[Victim] = ()
    waits: bool = False
    # Why a pod that waits does not fit now.
    rejection: Rejection | None = None

    def flavors_of(self, placement: Placement) -> Flavors:
        return self.flavors[placement.pod_set] if self.flavors else {}

    def usage(self, workload: Workload) -> Usage:
        return total(
            workload.usage_of(placement.pod, self.flavors_of(placement)) for placement in self.placements
        )


Result = Proposal | Denial
