"""What owners and Workload objects say about pods.

An owner goes by its *identity*, `Kind:namespace/name`. A Workload object takes the identity of whatever
it was made for, which is how it and that object's pods come to count once.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from roadstead.cluster.changes import Change
from roadstead.model.objects import Objects
from roadstead.model.pod import Pod, controller_of
from roadstead.quota.kueue.scope import Scope
from roadstead.wire import KINDS
from roadstead.wire.reports import recorded_key
from roadstead.workloads.kinds.declared import QUEUE_NAME, is_finished
from roadstead.workloads.model import JOB, POD
from roadstead_schemas import kueue
from roadstead_schemas.batch import Job
from roadstead_schemas.meta import Object, OwnerReference

PRIORITY_CLASS = "kueue.x-k8s.io/priority-class"
PREBUILT = "kueue.x-k8s.io/prebuilt-workload-name"
OWNER_KINDS = ("Job", "ReplicaSet", "StatefulSet", "Deployment", "ReplicationController")

_LABELS = frozenset({QUEUE_NAME, PRIORITY_CLASS, PREBUILT})
_LONGEST_CHAIN = 4


class Heritage(NamedTuple):
    # The workload that an owner stands for, if any.
    identity: str = ""
    queue: str = ""
    priority_class: str = ""


class Owners:
    def __init__(
        self, objects: Objects, pods: Mapping[str, Pod], scope: Scope, takes: Callable[[Job], bool]
    ) -> None:
        self._scope, self._takes = scope, takes
        # The Jobs that need a queue and name none, with the one that they get, if any.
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

    @property
    def matter(self) -> bool:
        return self._referrers is not None

    def declaration(self, identity: str) -> kueue.Workload | None:
        found = self._declarations.get(identity, {})
        return min(found.values(), key=lambda each: (is_finished(each), each.metadata.name), default=None)

    def identity_of(self, workload_name: str) -> str | None:
        """For the `namespace/name` of a Workload object."""
        return self._identities.get(workload_name)

    def queued_job(self, identity: str) -> Job | None:
        kind, _, key = identity.partition(":")
        job = self._objects.get(Job, key) if kind == JOB else None
        if job is None or identity in self._declarations or identity in self._implied:
            return job
        is_queued = job.metadata.labels.get(QUEUE_NAME) and self._scope.selects(key.partition("/")[0])
        return job if is_queued else None

    def implied_queue(self, identity: str) -> str:
        return self._implied.get(identity, "")

    def labelled_job(self, identity: str) -> Job | None:
        """A queued Job for which no Workload object stands."""
        return None if identity in self._declarations else self.queued_job(identity)

    def heritage(self, pod: Pod) -> Heritage:
        """The nearest owner's word counts."""
        queue = priority_class = ""
        owner = pod.controller
        for _ in range(_LONGEST_CHAIN):
            if owner is None:
                break
            identity, manifest = (
                f"{owner.kind}:{pod.namespace}/{owner.name}",
                self._find(owner, pod.namespace),
            )
            if manifest is not None and owner.uid and manifest.metadata.uid not in (None, owner.uid):
                break
            if identity in self._declarations or self.queued_job(identity):
                return Heritage(identity)
            if manifest is None:
                break
            queue = queue or manifest.metadata.labels.get(QUEUE_NAME, "")
            priority_class = priority_class or manifest.metadata.labels.get(PRIORITY_CLASS, "")
            owner = controller_of(manifest.metadata)
        return Heritage("", queue, priority_class)

    def note(self, pod: Pod) -> None:
        owner = pod.controller
        references: tuple[str, ...] = (f"{owner.kind}:{pod.namespace}/{owner.name}",) if owner else ()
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
        was_labelled = identity in self._labelled
        self._labelled.discard(identity)
        was_implied = self._implied.pop(identity, None)
        if isinstance(new, Job) and (implied := self._queue_implied_for(new)) is not None:
            self._implied[identity] = implied
        if new is not None and (identity in self._implied or not _LABELS.isdisjoint(new.metadata.labels)):
            self._labelled.add(identity)
            self._start_index()
        if not self.matter:
            return [], []
        labelled = was_labelled or identity in self._labelled
        workloads = [identity] if change.topic == JOB and (labelled or identity in self._declarations) else []
        is_implied_alike = was_implied == self._implied.get(identity)
        if old is not None and new is not None and _lineage(old) == _lineage(new) and is_implied_alike:
            return workloads, []
        if change.topic == JOB and labelled:
            workloads += self._follow_prebuilt(identity, old, new)
        return workloads, self.pods_under([identity, *workloads], descend=labelled)

    def scope_changed(self, namespace: str) -> tuple[list[str], list[str]]:
        jobs = sorted(self._objects.in_namespace(Job, namespace), key=_identity)
        workloads = [key for job in jobs for key in self.owner_changed(Change(JOB, "", job, job))[0]]
        return workloads, sorted(key for key, pod in self._pods.items() if pod.namespace == namespace)

    def workload_changed(self, change: Change) -> tuple[list[str], list[str]]:
        self._start_index()
        name = _identity(change.new or change.old).partition(":")[2]
        before = self._identities.get(name)
        identities = self._file(name, change.new)
        moved = before != self._identities.get(name)
        return identities, self.pods_under([f"Workload:{name}", *identities], descend=True) if moved else []

    def _queue_implied_for(self, job: Job) -> str | None:
        if job.metadata.labels.get(QUEUE_NAME):
            return None
        queue = self._scope.implied_queue(job.metadata.namespace or "default", JOB)
        return queue if queue is not None and self._takes(job) else None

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

    def pods_under(self, identities: list[str], *, descend: bool) -> list[str]:
        assert self._referrers is not None
        keys: set[str] = set()
        for identity in identities:
            kind, _, name = identity.partition(":")
            keys |= {name} if kind == POD else self._referrers.get(identity, set())
            for child in self._children(identity) if descend and kind not in (JOB, POD, "Workload") else ():
                keys |= self._referrers.get(child, set())
        return sorted(key for key in keys if key in self._pods)

    def _children(self, identity: str) -> Iterator[str]:
        kind, _, key = identity.partition(":")
        namespace, _, name = key.partition("/")
        for child_kind in OWNER_KINDS:
            for child in self._objects.in_namespace(KINDS[child_kind], namespace):
                if (owner := controller_of(child.metadata)) and (owner.kind, owner.name) == (kind, name):
                    yield _identity(child)

    def _find(self, owner: OwnerReference, namespace: str) -> Object | None:
        known = owner.kind in OWNER_KINDS
        return self._objects.get(KINDS[owner.kind], f"{namespace}/{owner.name}") if known else None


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
    return f"{owner.kind}:{metadata.namespace or 'default'}/{owner.name}"


def _identity(manifest: Object) -> str:
    return f"{type(manifest).__name__}:{manifest.metadata.namespace or 'default'}/{manifest.metadata.name}"


def _lineage(manifest: Object) -> object:
    metadata = manifest.metadata
    return [metadata.labels.get(key) for key in sorted(_LABELS)], metadata.owner_references
