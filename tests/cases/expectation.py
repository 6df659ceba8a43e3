"""A case's right outcome, and how a replay differs from it. README.md describes the keys."""

from datetime import datetime
from fnmatch import filter as matching

from msgspec import Struct


class Expectation(Struct, forbid_unknown_fields=True):
    why: str
    flags: list[str] = []
    exit: int = 0
    says: list[str] = []
    bound: dict[str, list[str] | None] = {}
    bound_count: dict[str, int] = {}
    per_node: dict[str, dict[str, int]] = {}
    unbound: list[str] = []
    evicted: list[str] | None = None
    max_evicts: int | None = None
    order: list[str] = []
    bound_by: dict[str, float] = {}

    def differences(self, decisions):
        binds = [decision for decision in decisions if decision["type"] == "Bind"]
        return [
            *self._placements({bind["pod"]: bind["node"] for bind in binds}),
            *self._evictions([decision["pod"] for decision in decisions if decision["type"] == "Evict"]),
            *self._timing({bind["pod"]: bind for bind in reversed(binds)}, decisions),
        ]

    def _placements(self, node_of):
        for pattern, allowed in self.bound.items():
            if not (pods := matching(node_of, pattern)):
                yield f"{pattern} is not bound"
            for pod in pods:
                if allowed and node_of[pod] not in allowed:
                    yield f"{pod} is on {node_of[pod]}, not on {allowed}"
        for pattern, wanted in self.bound_count.items():
            if (count := len(matching(node_of, pattern))) != wanted:
                yield f"{count} of {pattern} are bound, not {wanted}"
        for pattern, domains in self.per_node.items():
            for domain, wanted in domains.items():
                count = sum(node_of[pod] in domain.split(",") for pod in matching(node_of, pattern))
                if count != wanted:
                    yield f"{count} of {pattern} are on {domain}, not {wanted}"
        for pattern in self.unbound:
            yield from (f"{pod} is bound to {node_of[pod]}" for pod in matching(node_of, pattern))

    def _evictions(self, evicts):
        victims = sorted(set(evicts))
        if self.evicted is not None and (
            len(victims) != len(self.evicted)
            or any(len(matching(victims, pattern)) < self.evicted.count(pattern) for pattern in self.evicted)
        ):
            yield f"evicted {victims}, not {self.evicted}"
        if self.max_evicts is not None and len(evicts) > self.max_evicts:
            yield f"{len(evicts)} Evicts, over {self.max_evicts}"

    def _timing(self, first_binds, decisions):
        def binds_of(pattern):
            return [first_binds[pod] for pod in matching(first_binds, pattern)]

        turns = [min((bind["seq"] for bind in binds_of(pattern)), default=None) for pattern in self.order]
        if None in turns or turns != sorted(turns):
            yield f"not bound in the order {self.order}"
        for pattern, seconds in self.bound_by.items():
            times = [datetime.fromisoformat(bind["at"]) for bind in binds_of(pattern)]
            if not times:
                yield f"{pattern} is not bound"
            elif (
                wait := (max(times) - datetime.fromisoformat(decisions[0]["at"])).total_seconds()
            ) > seconds:
                yield f"{pattern} is bound after {wait} s, not within {seconds}"
