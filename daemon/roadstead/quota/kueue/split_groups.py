"""Warns of a group whose pods are in several queued Jobs that are each admitted by itself.

That is so if their templates do not name the group, or if Workload objects stand for them.
"""

from collections.abc import Callable

from roadstead.wire.errors import quoted
from roadstead.workloads.kinds.pod_group import gang_ref
from roadstead.workloads.model import JOB, Workload, WorkloadSpec


class SplitGroups:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        # Both by the keys of workloads.
        self._group_of: dict[str, str] = {}
        self._jobs_in: dict[str, set[str]] = {}

    def note(self, workload: Workload, spec: WorkloadSpec, *, is_known: bool) -> None:
        """`is_known` says that the Job's group is taken into account."""
        job, group = workload.key, None if is_known else _group_named_by(workload, spec)
        if group == self._group_of.get(job):
            return
        if (old := self._group_of.pop(job, None)) is not None:
            self._jobs_in[old].remove(job)
            if not self._jobs_in[old]:
                del self._jobs_in[old]
        if group is None:
            return
        self._group_of[job] = group
        jobs = self._jobs_in.setdefault(group, set())
        jobs.add(job)
        if len(jobs) == 2:
            name, first, second = (quoted(key.partition(":")[2]) for key in (group, *sorted(jobs)))
            self._warn(
                f"pod group {name} spans the Jobs {first} and {second}, and may stay partly bound, as each "
                "is admitted by itself. To start them together, name the group in their pod templates, and "
                "give them no Workload objects (see docs/gangs.md)"
            )


def _group_named_by(workload: Workload, spec: WorkloadSpec) -> str | None:
    """The template tells even while the Job waits with no pods. A webhook may mark only the pods."""
    if spec.kind != JOB or not spec.declared:
        return None
    ref = gang_ref(spec.sets[0].template)
    if ref is None and workload.members:
        ref = gang_ref(next(iter(workload.members.values())).pod)
    return ref.key if ref else None
