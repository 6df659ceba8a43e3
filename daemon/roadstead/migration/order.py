"""Which pod is cheapest to move, and which job goes first."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

from roadstead.model.pod import Pod
from roadstead.model.quantity import CPU, MEMORY, parse_thousandths
from roadstead.placement.guards import contained
from roadstead.placement.loading import load_named
from roadstead.placement.slots import described
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.wire.times import unix_ms

Rank = Callable[[Pod], float]
Key = tuple[Any, ...]

FREE, BATCH, MID, PROD = range(4)

_BANDS_BY_LABEL = {"koord-free": FREE, "koord-batch": BATCH, "koord-mid": MID, "koord-prod": PROD}
_BANDS_BY_THOUSANDS = {3: FREE, 5: BATCH, 7: MID, 9: PROD}
_QOS = {"BestEffort": 0, "Burstable": 1, "Guaranteed": 2}
_KOORDINATOR_QOS = {"BE": 0, "LS": 1, "LSR": 2, "LSE": 3, "SYSTEM": 3}
_COST = re.compile(r"-?[0-9]{1,10}")


def priority_band(pod: Pod) -> int:
    band = _BANDS_BY_LABEL.get(pod.labels.get("koordinator.sh/priority-class", ""))
    if band is None:
        band = _BANDS_BY_THOUSANDS.get(pod.priority // 1000)
    if band is None:
        return PROD if koordinator_qos(pod) else BATCH
    return band


def qos(pod: Pod) -> int:
    if pod.status.qos_class in _QOS:
        return _QOS[pod.status.qos_class]
    spec = pod.spec
    stated = [each.resources for each in spec.containers + spec.init_containers]
    amounts = [
        (_amount(each.requests, resource), _amount(each.limits, resource))
        for each in ([spec.resources] if spec.resources else stated)
        for resource in (CPU, MEMORY)
    ]
    if not any(request or limit for request, limit in amounts):
        return _QOS["BestEffort"]
    return _QOS["Guaranteed" if all(request == limit != 0 for request, limit in amounts) else "Burstable"]


def koordinator_qos(pod: Pod) -> int:
    labelled = _KOORDINATOR_QOS.get(pod.labels.get("koordinator.sh/qosClass", ""))
    return qos(pod) if labelled is None else labelled


def eviction_cost(pod: Pod) -> int:
    return _cost(pod, "scheduling.koordinator.sh/eviction-cost")


BUILT_IN_RANKS: dict[str, Rank] = {
    "PriorityBand": priority_band,
    "Priority": lambda pod: pod.priority,
    "QoS": qos,
    "KoordinatorQoS": koordinator_qos,
    "DeletionCost": lambda pod: _cost(pod, "controller.kubernetes.io/pod-deletion-cost"),
    "EvictionCost": eviction_cost,
}


class Contender(NamedTuple):
    """A waiting job, as the order sees it."""

    name: str
    created_ms: int
    pod: Pod | None


class Order:
    def __init__(self, names: Iterable[str], warn: Callable[[str], None]) -> None:
        """Raises InvalidFieldError for a rank function that cannot be loaded."""
        self._ranks: list[Rank] = []
        for index, name in enumerate(names):
            try:
                self._ranks.append(BUILT_IN_RANKS.get(name) or _guarded(name, _loaded(name), warn))
            except InvalidFieldError as error:
                raise error.under(f"migration.order[{index}]") from None

    def pod_key(self, pod: Pod, tiebreak: float = 0) -> Key:
        """Smallest for the pod that is cheapest to move. After the ranks and the tiebreak, the newest."""
        created = pod.metadata.creation_timestamp
        return (*[rank(pod) for rank in self._ranks], tiebreak, -unix_ms(created) if created else 0)

    def cheapest_first(self, pods: Iterable[Pod], tiebreak: Rank = lambda pod: 0) -> list[Pod]:
        return sorted(pods, key=lambda pod: (self.pod_key(pod, tiebreak(pod)), pod.key))

    def arbitrated(self, waiting: Iterable[Contender], in_flight: Mapping[str, int]) -> list[Contender]:
        """One sort. A job's place depends on its group's best member, so the keys are computed first."""
        best: dict[str, Key] = {}
        keyed = []
        for each in waiting:
            own = (self.pod_key(each.pod) if each.pod else (), -(each.created_ms // 1000), each.name)
            group = group_of(each.pod)
            if group is not None and (group not in best or own < best[group]):
                best[group] = own
            keyed.append((group, own, each))

        def position(item: tuple[str | None, Key, Contender]) -> Key:
            group, own, _ = item
            return (0, own) if group is None else (-in_flight.get(group, 0), best[group], own)

        return [each for _, _, each in sorted(keyed, key=position)]


def group_of(pod: Pod | None) -> str | None:
    """The pods of a Job move together, so that it is disturbed once."""
    workload = pod.controller_key if pod else None
    return workload if workload and workload.startswith("Job/") else None


def _loaded(name: str) -> Any:
    found = load_named(name, BUILT_IN_RANKS)
    try:
        rank = contained(found) if isinstance(found, type) else found
    except Exception as error:
        raise InvalidFieldError("", f"{quoted(name)} cannot be made: {described(error)}") from None
    if not callable(rank):
        raise InvalidFieldError("", f"{quoted(name)} is not a function of a pod, nor a class of such")
    return rank


def _guarded(name: str, rank: Any, warn: Callable[[str], None]) -> Rank:
    def guarded(pod: Pod) -> float:
        try:
            value = contained(rank, pod)
            if not isinstance(value, Real) or math.isnan(value):
                raise TypeError(f"it gave {quoted(value)}, which is not a number")
        except Exception as error:
            warn(f"rank function {name} failed, so it puts the pod last: {described(error)}")
            return math.inf
        return float(value)

    return guarded


def _cost(pod: Pod, annotation: str) -> int:
    text = pod.annotations.get(annotation)
    return int(text) if text and _COST.fullmatch(text) else 0


def _amount(quantities: Mapping[str, Any], resource: str) -> int:
    try:
        return parse_thousandths(quantities.get(resource, 0))
    except InvalidFieldError:
        # Nothing else reads a limit that has a request beside it, so nothing has checked it.
        return 0
