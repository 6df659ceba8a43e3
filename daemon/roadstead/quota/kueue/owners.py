"""What owners and Workload objects say about pods.

An owner goes by its *identity*, `Kind:namespace/name`. A Workload object takes the identity of whatever
it was made for, which is how it and that object's pods come to count once. Of a chain of queued jobs,
such as a RayJob and its RayCluster, the outermost is the workload.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from roadstead.cluster.changes import Change
from roadstead.model.objects import Objects
from roadstead.model.pod import Pod, controller_of
from roadstead.quota.kueue.scope import Scope
from roadstead.settings.jobs import JobKind, kind_name
from roadstead.wire import KINDS
from roadstead.wire.invalid_owners import problem_of
from roadstead.wire.jobs import as_custom
from roadstead.wire.kinds import group_of, qualified
from roadstead.wire.reports import recorded_key
from roadstead.workloads.kinds.declared import QUEUE_NAME, is_finished
from roadstead.workloads.kinds.pod_group import MAX_MEMBERS
from roadstead.workloads.model import POD
from roadstead_schemas import kueue
from roadstead_schemas.batch import CustomJob, Job
from roadstead_schemas.meta import Object, OwnerReference

PRIORITY_CLASS = "kueue.x-k8s.io/priority-class"
PREBUILT = "kueue.x-k8s.io/prebuilt-workload-name"
OWNER_KINDS = ("Job", "CustomJob", "ReplicaSet", "StatefulSet", "Deployment", "ReplicationController")

_LABELS = frozenset({QUEUE_NAME, PRIORITY_CLASS, PREBUILT})
_LONGEST_CHAIN = 6
_GROUP_INDEX = re.compile("0|[1-9][0-9]{0,8}")


class Heritage(NamedTuple):
    # The workload that an owner stands for, if any.
    identity: str = ""
    queue: str = ""
    priority_class: str = ""


class Owners:
    def __init__(
        self,
        objects: Objects,
        pods: Mapping[str, Pod],
        kinds: Mapping[str, JobKind],
        scope: Scope,
        takes: Callable[[CustomJob], bool],
    ) -> None:
        self._kinds, self._scope, self._takes = kinds, scope, takes
        self._naming = {kind.name_label: kind.name for kind in kinds.values() if kind.name_label}
        self._children: dict[str, set[str]] = {}
        # The jobs that need a queue and name none, with the one that they get, if any.
        self._implied: dict[str, str] = {}
        self._objects = objects
        self._pods = pods
        self._labelled: set[str] = set()
        self._prebuilt: dict[str, str] = {}
        self._identities: dict[str, str] = {}
        self._declarations: dict[str, dict[str, kueue.Workload]] = {}
        # The pods under each name that they refer to. It is built only once an owner could matter.
        self._referrers: dict[str, set[str]] | None = None
        self._references: dict[str, tuple[str, ...]] = {}
        # Since an owner or a Workload object last changed. A job's pods come and go in bursts.
        self._queued_jobs: dict[str, CustomJob | None] = {}

    @property
    def matter(self) -> bool:
        return self._referrers is not None

    def declaration(self, identity: str) -> kueue.Workload | None:
        found = self._declarations.get(identity, {})
        return min(found.values(), key=lambda each: (is_finished(each), each.metadata.name), default=None)

    def identity_of(self, workload_name: str) -> str | None:
        """For the `namespace/name` of a Workload object."""
        return self._identities.get(workload_name)

    def queued_job(self, identity: str) -> CustomJob | None:
        """The job that states this workload's pods."""
        if identity.partition(":")[0] not in self._kinds:
            return None
        if identity not in self._queued_jobs:
            self._queued_jobs[identity] = self._find_queued_job(identity)
        return self._queued_jobs[identity]

    def _find_queued_job(self, identity: str) -> CustomJob | None:
        kind, _, key = identity.partition(":")
        row, own = self._kinds[kind], self._job_of(identity)
        if (job := self._queued(own)) is None or self._outermost(own) != own:
            return None
        job, child = as_custom(job), f"{row.child}:{key}"
        if child in self._children.get(own, ()) and isinstance(made := self._find(child), Job | CustomJob):
            spec = replace(job.spec, pod_sets=as_custom(made).spec.pod_sets)
            return replace(job, spec=spec, problem=job.problem or problem_of(made))
        return job

    def implied_queue(self, identity: str) -> str:
        return self._implied.get(self._job_of(identity), "")

    def labelled_job(self, identity: str) -> CustomJob | None:
        """A queued job that is one workload, and for which no Workload object stands."""
        job = None if identity in self._declarations else self.queued_job(identity)
        return job if job and job.spec.groups is None else None

    def heritage(self, pod: Pod) -> Heritage:
        """Short of a queued job, the nearest owner's word counts."""
        queue = priority_class = ""
        owner = pod.controller
        for identity in self._named_by(pod):
            if found := self._outermost(identity):
                return Heritage(self._workload_of(found, pod))
        for identity, manifest in self._chain(owner, pod.namespace) if owner else ():
            if identity in self._declarations or self._queued(identity):
                return Heritage(self._workload_of(self._outermost(identity) or identity, pod))
            if manifest is not None:
                queue = queue or manifest.metadata.labels.get(QUEUE_NAME, "")
                priority_class = priority_class or manifest.metadata.labels.get(PRIORITY_CLASS, "")
        return Heritage("", queue, priority_class)

    def unlisted_owner(self, pod: Pod) -> JobKind | None:
        """The kind of an owner that might name a queue, if that kind cannot be listed."""
        chain = self._chain(pod.controller, pod.namespace) if pod.controller else ()
        unknown = [identity for identity, manifest in chain if manifest is None]
        unknown += [identity for identity in self._named_by(pod) if self._find(identity) is None]
        kinds = (self._kinds.get(identity.partition(":")[0]) for identity in unknown)
        return next(
            (one for one in kinds if one and qualified(one.kind, one.group) in self._objects.unlisted), None
        )

    def note(self, pod: Pod) -> None:
        owner = pod.controller
        references: tuple[str, ...] = (_named(owner, pod.namespace),) if owner else ()
        references += tuple(self._named_by(pod))
        references += tuple(f"Workload:{pod.namespace}/{name}" for name in workload_names(pod))
        if self._referrers is not None and references != self._references.get(pod.key, ()):
            self.forget(pod.key)
            self._references[pod.key] = references
            for reference in references:
                self._referrers.setdefault(reference, set()).add(pod.key)

    def forget(self, key: str) -> None:
        if self._referrers is not None:
            for reference in set(self._references.pop(key, ())):
                self._referrers[reference].discard(key)
                if not self._referrers[reference]:
                    del self._referrers[reference]

    def owner_changed(self, change: Change) -> tuple[list[str], list[str]]:
        """The workloads and the pods that it may concern."""
        old, new = change.old, change.new
        identity = _identity(new or old)
        self._queued_jobs.clear()
        self._file_child(identity, old, new)
        was_labelled = identity in self._labelled
        self._labelled.discard(identity)
        was_implied = self._implied.pop(identity, None)
        if isinstance(new, Job | CustomJob) and (implied := self._queue_implied_for(new)) is not None:
            self._implied[identity] = implied
        if new is not None and (identity in self._implied or not _LABELS.isdisjoint(new.metadata.labels)):
            self._labelled.add(identity)
            self._start_index()
        if not self.matter:
            return [], []
        labelled = was_labelled or identity in self._labelled
        workloads = (
            self._workloads_of(identity, old, new) if labelled or identity in self._declarations else []
        )
        parent = _parent(new or old)
        if (row := self._kinds.get(parent.partition(":")[0])) and row.child and self._queued(parent):
            workloads.append(parent)
        is_implied_alike = was_implied == self._implied.get(identity)
        if old is not None and new is not None and _lineage(old) == _lineage(new) and is_implied_alike:
            return workloads, []
        if labelled and isinstance(new or old, Job | CustomJob):
            workloads += self._follow_prebuilt(identity, old, new)
            workloads += filter(self._queued, self._descendants(identity))
        return workloads, self.pods_under([identity, *workloads])

    def scope_changed(self, namespace: str) -> tuple[list[str], list[str]]:
        self._queued_jobs.clear()
        found = (job for kind in (Job, CustomJob) for job in self._objects.in_namespace(kind, namespace))
        jobs = sorted(found, key=_identity)
        workloads = [
            key for job in jobs for key in self.owner_changed(Change(type(job).__name__, "", job, job))[0]
        ]
        return workloads, sorted(key for key, pod in self._pods.items() if pod.namespace == namespace)

    def workload_changed(self, change: Change) -> tuple[list[str], list[str]]:
        self._queued_jobs.clear()
        self._start_index()
        name = _identity(change.new or change.old).partition(":")[2]
        before = self._identities.get(name)
        identities = self._file(name, change.new)
        moved = before != self._identities.get(name)
        return identities, self.pods_under([f"Workload:{name}", *identities]) if moved else []

    def _queue_implied_for(self, manifest: Job | CustomJob) -> str | None:
        """A job that another has made is left to that."""
        if manifest.metadata.labels.get(QUEUE_NAME) or _parent(manifest).partition(":")[0] in self._kinds:
            return None
        row = self._kinds[_identity(manifest).partition(":")[0]]
        queue = self._scope.implied_queue(manifest.metadata.namespace or "default", row.kind)
        return queue if queue is not None and (row.child or self._takes(as_custom(manifest))) else None

    def _file(self, name: str, manifest: kueue.Workload | None) -> list[str]:
        """Returns the identities that it had and has."""
        before = self._identities.pop(name, None)
        if before is not None:
            del self._declarations[before][name]
            if not self._declarations[before]:
                del self._declarations[before]
        if manifest is not None and not recorded_key(manifest.metadata):
            identity = self._identities[name] = self._prebuilt.get(name) or _made_for(manifest)
            self._declarations.setdefault(identity, {})[name] = manifest
        return list(dict.fromkeys(filter(None, (before, self._identities.get(name)))))

    def _follow_prebuilt(self, identity: str, old: Object | None, new: Object | None) -> Iterator[str]:
        for job in (old, new):
            if job is not None and PREBUILT in job.metadata.labels:
                name = f"{job.metadata.namespace or 'default'}/{job.metadata.labels[PREBUILT]}"
                self._prebuilt.pop(name, None)
                if job is new:
                    self._prebuilt[name] = identity
                yield from self._file(name, self._objects.get(kueue.Workload, f"{kueue.KUEUE}:{name}"))

    def _start_index(self) -> None:
        if self._referrers is None:
            self._referrers = {}
            for pod in self._pods.values():
                self.note(pod)

    def pods_under(self, identities: list[str]) -> list[str]:
        assert self._referrers is not None
        keys: set[str] = set()
        for identity in identities:
            kind, _, name = identity.partition(":")
            keys |= {name} if kind == POD else self._referrers.get(identity, set())
            for child in self._descendants(identity):
                keys |= self._referrers.get(child, set())
        return sorted(key for key in keys if key in self._pods)

    def _workloads_of(self, identity: str, *versions: Object | None) -> list[str]:
        jobs = [each for each in versions if isinstance(each, Job | CustomJob)]
        if not jobs or (row := self._kinds.get(identity.partition(":")[0])) is None:
            return []
        if not row.groups:
            return [identity]
        pods = (self._pods[key] for key in self.pods_under([identity]))
        count = min(max(as_custom(job).spec.groups or 0 for job in jobs), MAX_MEMBERS)
        known = (f"{identity}-{index}" for index in range(count))
        return list(dict.fromkeys([*known, *(self._workload_of(identity, pod) for pod in pods)]))

    def _job_of(self, workload: str) -> str:
        if (row := self._kinds.get(workload.partition(":")[0])) is None or not row.groups:
            return workload
        job, _, index = workload.rpartition("-")
        return job if _GROUP_INDEX.fullmatch(index) else ""

    def _workload_of(self, job: str, pod: Pod) -> str:
        if (row := self._kinds.get(job.partition(":")[0])) is None or not row.groups:
            return job
        index = pod.labels.get(row.group_label, "")
        return f"{job}-{index if _GROUP_INDEX.fullmatch(index) else 0}"

    def _named_by(self, pod: Pod) -> Iterator[str]:
        """A label finds the job past owners that are not announced yet, or that are pods."""
        for label, kind in self._naming.items():
            if name := pod.labels.get(label):
                yield f"{kind}:{pod.namespace}/{name}"

    def _queued(self, identity: str) -> Job | CustomJob | None:
        job = self._find(identity) if identity.partition(":")[0] in self._kinds else None
        if not isinstance(job, Job | CustomJob):
            return None
        is_named = job.metadata.labels.get(QUEUE_NAME) and self._scope.selects(
            job.metadata.namespace or "default"
        )
        return job if is_named or identity in self._declarations or identity in self._implied else None

    def _outermost(self, identity: str) -> str:
        """The last queued job among this object and its owners, if there is one."""
        manifest, namespace = self._find(identity), identity.partition(":")[2].partition("/")[0]
        owner = controller_of(manifest.metadata) if manifest else None
        chain = [identity, *(name for name, _ in (self._chain(owner, namespace) if owner else ()))]
        return next(filter(self._queued, reversed(chain)), "")

    def _chain(self, first: OwnerReference, namespace: str) -> Iterator[tuple[str, Object | None]]:
        """This owner and those above it. Only the last can be one that nobody has announced."""
        owner: OwnerReference | None = first
        for _ in range(_LONGEST_CHAIN):
            if owner is None:
                return
            manifest = self._find(identity := _named(owner, namespace))
            if manifest is not None and owner.uid and manifest.metadata.uid not in (None, owner.uid):
                return
            yield identity, manifest
            owner = controller_of(manifest.metadata) if manifest else None

    def _descendants(self, identity: str) -> list[str]:
        found, level = [], [identity]
        for _ in range(_LONGEST_CHAIN):
            level = sorted(child for parent in level for child in self._children.get(parent, ()))
            found += level
        return found

    def _file_child(self, identity: str, old: Object | None, new: Object | None) -> None:
        if parent := _parent(old):
            self._children[parent].remove(identity)
            if not self._children[parent]:
                del self._children[parent]
        if parent := _parent(new):
            self._children.setdefault(parent, set()).add(identity)

    def _find(self, identity: str) -> Object | None:
        kind, _, key = identity.partition(":")
        return (
            self._objects.get(KINDS[kind], key)
            if kind in OWNER_KINDS
            else self._objects.get(CustomJob, identity)
        )


def workload_names(pod: Pod) -> Iterator[str]:
    """The Workload objects that a pod may be naming."""
    for key in ("kueue.x-k8s.io/workload", PREBUILT, "kueue.x-k8s.io/pod-group-name"):
        if name := pod.annotations.get(key) or pod.labels.get(key):
            yield name


def _made_for(manifest: kueue.Workload) -> str:
    metadata = manifest.metadata
    owners = metadata.owner_references
    owner = controller_of(metadata) or (owners[0] if len(owners) == 1 and owners[0].kind != POD else None)
    if owner is None or metadata.annotations.get("kueue.x-k8s.io/is-group-workload") == "true":
        return _identity(manifest)
    return _named(owner, metadata.namespace or "default")


def _named(owner: OwnerReference, namespace: str) -> str:
    return f"{kind_name(owner.kind, group_of(owner.api_version))}:{namespace}/{owner.name}"


def _parent(manifest: Object | None) -> str:
    owner = controller_of(manifest.metadata) if manifest else None
    return _named(owner, manifest.metadata.namespace or "default") if manifest and owner else ""


def _identity(manifest: Object) -> str:
    kind = manifest.job_kind if isinstance(manifest, CustomJob) else type(manifest).__name__
    return f"{kind}:{manifest.metadata.namespace or 'default'}/{manifest.metadata.name}"


def _lineage(manifest: Object) -> object:
    metadata = manifest.metadata
    return [metadata.labels.get(key) for key in sorted(_LABELS)], metadata.owner_references
