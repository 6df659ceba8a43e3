"""The groups that take the pods of more than one queued Job.

Such a Job is no gang by itself. It is let make its pods at once, and they queue as members of the group.
"""

from roadstead.model.objects import Objects
from roadstead.workloads.kinds.declared import Part
from roadstead.workloads.kinds.pod_group import stated_size
from roadstead.workloads.status import WorkloadRef


class SharedGroups:
    """Jobs go by their identities. Each change returns the Jobs that may now stand otherwise."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self.parts: dict[str, Part] = {}
        self._jobs_in: dict[str, set[str]] = {}
        self._jobs_by_source: dict[str, set[str]] = {}
        self._shared: set[str] = set()

    def group_of(self, job: str) -> WorkloadRef | None:
        part = self.parts.get(job)
        return part.ref if part is not None and part.ref.key in self._shared else None

    def job_changed(self, job: str, part: Part | None) -> list[str]:
        old = self.parts.get(job)
        if old == part:
            return []
        if old is not None:
            del self.parts[job]
            self._index(job, old.ref)
        if part is not None:
            self.parts[job] = part
            self._index(job, part.ref)
        return [job, *self._judge({each.ref.key for each in (old, part) if each is not None})]

    def source_changed(self, source: str) -> list[str]:
        return self._judge({self.parts[job].ref.key for job in self._jobs_by_source.get(source, ())})

    def _judge(self, groups: set[str]) -> list[str]:
        changed: list[str] = []
        for group in sorted(groups):
            jobs = self._jobs_in.get(group, set())
            if any(self._is_too_small(self.parts[job]) for job in jobs) != (group in self._shared):
                self._shared ^= {group}
                changed += sorted(jobs)
        return changed

    def _is_too_small(self, part: Part) -> bool:
        """A group whose size is not known yet makes its pods wait, as it does any others."""
        size = stated_size(part.ref, self._objects)
        return size is None or size > part.size

    def _index(self, job: str, ref: WorkloadRef) -> None:
        """Puts the Job in, or takes it out."""
        for index, key in ((self._jobs_in, ref.key), (self._jobs_by_source, ref.source)):
            jobs = index.setdefault(key, set())
            jobs ^= {job}
            if not jobs:
                del index[key]
