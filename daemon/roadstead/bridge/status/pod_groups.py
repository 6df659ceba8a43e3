"""The phase of each PodGroup that is ours, counted from its pods.

Volcano's and Kubeflow's controllers make no pod until a Volcano PodGroup has left `Pending`. Until it has
pods, a PodGroup is known to be ours by the job that owns it. Those of other schedulers are left alone.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from roadstead.bridge.pod_status import Document
from roadstead.wire import key_of
from roadstead.wire.jobs import as_custom
from roadstead.wire.kinds import group_of
from roadstead.workloads.kinds.pod_group import COSCHEDULING_LABELS, VOLCANO_ANNOTATIONS
from roadstead_schemas.batch import CustomJob, Job
from roadstead_schemas.gangs import COSCHEDULING, OLD_COSCHEDULING, VOLCANO, PodGroup
from roadstead_schemas.meta import Object
from roadstead_schemas.pods import Pod

# An API group, and `namespace/name`.
GroupKey = tuple[str, str]

_BOUND = "Bound"


class PodGroups:
    """What the watches have shown since the last relist."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        # For each PodGroup, the uids of its owners. For each owner, its PodGroups.
        self.owners: dict[GroupKey, list[str | None]] = {}
        self._owned: defaultdict[str | None, set[GroupKey]] = defaultdict(set)
        self._our_jobs: set[str | None] = set()
        self._phases: dict[str, tuple[list[GroupKey], str]] = {}
        self._counts: defaultdict[GroupKey, Counter[str]] = defaultdict(Counter)

    def observe(self, manifest: Object, *, is_gone: bool) -> list[GroupKey]:
        """Returns the PodGroups whose status may now be out of date."""
        if isinstance(manifest, Pod):
            return [key for key in self._observe_pod(manifest, is_gone=is_gone) if key in self.owners]
        if isinstance(manifest, PodGroup):
            return self._observe_group(manifest, is_gone=is_gone)
        if not isinstance(manifest, Job | CustomJob):
            return []
        uid, was_ours = manifest.metadata.uid, manifest.metadata.uid in self._our_jobs
        names = {each.template.spec.scheduler_name for each in as_custom(manifest).spec.pod_sets}
        if is_gone or names.isdisjoint(self._names):
            self._our_jobs.discard(uid)
            return []
        self._our_jobs.add(uid)
        return [] if was_ours else sorted(self._owned.get(uid, ()))

    def is_ours(self, key: GroupKey) -> bool:
        return key in self._counts or not self._our_jobs.isdisjoint(self.owners.get(key, ()))

    def status(self, key: GroupKey, document: Document) -> Document:
        """By the rules of each project's own controller, so that one which still runs agrees."""
        counts, least = self._counts.get(key, Counter()), max(document["spec"].get("minMember", 1), 1)
        running, succeeded, failed = counts["Running"], counts["Succeeded"], counts["Failed"]
        if key[0] == VOLCANO:
            has_started = counts[_BOUND] + running + succeeded + failed >= least
            is_over = succeeded >= least and succeeded + failed == counts.total()
            phase = "Completed" if is_over else "Running" if has_started else "Inqueue"
        elif succeeded >= least:
            phase = "Finished"
        elif running + succeeded + failed >= least:
            phase = "Failed" if failed else "Running"
        else:
            phase = "Scheduling" if counts.total() >= least else "Pending"
        numbers = {"running": running, "succeeded": succeeded, "failed": failed}
        return {"phase": phase} | {name: number or None for name, number in numbers.items()}

    def _observe_group(self, group: PodGroup, *, is_gone: bool) -> list[GroupKey]:
        key = group_of(group.api_version), f"{group.metadata.namespace}/{group.metadata.name}"
        for uid in self.owners.pop(key, ()):
            self._owned[uid].discard(key)
            if not self._owned[uid]:
                del self._owned[uid]
        if is_gone or key[0] not in (VOLCANO, COSCHEDULING, OLD_COSCHEDULING):
            return []
        self.owners[key] = [owner.uid for owner in group.metadata.owner_references]
        for uid in self.owners[key]:
            self._owned[uid].add(key)
        return [key]

    def _observe_pod(self, pod: Pod, *, is_gone: bool) -> list[GroupKey]:
        keys = [] if is_gone or pod.spec.scheduler_name not in self._names else _groups_of(pod)
        if not keys and not (self._phases and key_of(pod) in self._phases):
            return []
        phase = pod.status.phase or "Pending"
        now = keys, _BOUND if pod.spec.node_name and phase == "Pending" else phase
        before = self._phases.pop(key_of(pod), ([], ""))
        if keys:
            self._phases[key_of(pod)] = now
        for key in keys:
            self._counts[key][now[1]] += 1
        for key in before[0]:
            self._counts[key][before[1]] -= 1
            if not self._counts[key].total():
                del self._counts[key]
        return [] if now == before else [*before[0], *keys]


def _groups_of(pod: Pod) -> list[GroupKey]:
    metadata = pod.metadata
    if name := next(filter(None, map(metadata.labels.get, COSCHEDULING_LABELS)), None):
        return [(group, f"{metadata.namespace}/{name}") for group in (COSCHEDULING, OLD_COSCHEDULING)]
    name = next(filter(None, map(metadata.annotations.get, VOLCANO_ANNOTATIONS)), None)
    return [(VOLCANO, f"{metadata.namespace}/{name}")] if name else []
