"""The pods that a JobSet, a RayJob or any other kind of job wants, as one controller for each pod set."""

from collections.abc import Collection, Iterator
from itertools import count
from typing import Any

from msgspec.structs import replace

from roadstead.manifests.controllers import Controller, ControllerManifest, ControllerSpec, ControllerStatus
from roadstead.manifests.located import Located
from roadstead.settings.jobs import JobKind
from roadstead.wire import InvalidFieldError, ObjectEvent
from roadstead.wire.jobs import JobKinds, count_at
from roadstead_schemas.batch import CustomJob, JobPodSet
from roadstead_schemas.events import Added, Deleted, Modified
from roadstead_schemas.gangs import VOLCANO, PodGroup, PodGroupSpec
from roadstead_schemas.meta import ObjectMeta, OwnerReference
from roadstead_schemas.pods import Pod


class PodSetController(Controller, frozen=True, kw_only=True):
    """It makes its pods as a Job does, all at once, and the job is their direct owner."""

    kind: JobKind
    job: CustomJob
    pod_set: JobPodSet

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.job.metadata.namespace or "default", self.kind.name, self.manifest.metadata.name

    @property
    def owner(self) -> tuple[str, str, str]:
        return self.identity[0], self.kind.kind, self.job.metadata.name

    def _labels(self, pod_name: str, slot: int) -> dict[str, str]:
        kind, pod_set = self.kind, self.pod_set
        group, rank = divmod(slot, pod_set.count)
        sub_group, rank = divmod(rank, pod_set.count // (pod_set.sub_group_count or 1))
        # A pod set whose own labels give it a rank, as a leader's do, comes first.
        rank += sum(
            one.count
            for one in self.job.spec.pod_sets
            if pod_set.pod_index_label in one.template.metadata.labels
        )
        added = {
            kind.name_label: self.job.metadata.name,
            kind.group_label: group,
            pod_set.pod_index_label: rank,
            pod_set.sub_group_index_label: sub_group,
        }
        return {key: str(value) for key, value in added.items() if key} | self._template.metadata.labels

    def _reference(self) -> OwnerReference:
        metadata, version = self.job.metadata, f"{self.kind.group}/v1"
        return OwnerReference(
            api_version=version, kind=self.kind.kind, name=metadata.name, uid=metadata.uid, controller=True
        )


def controllers_of(change: ObjectEvent, located: Located, jobs: JobKinds) -> Iterator[Controller]:
    """Nothing for an object that is no such job."""
    if not isinstance(job := getattr(located.event, "object", None), CustomJob):
        return iter(())
    # A dump or an export holds the CustomJob itself, and its PodGroup if it has one.
    is_original = change.document["kind"] != CustomJob.__name__
    if (kind := jobs.by_name.get(job.job_kind)) is None:
        return iter(())
    made = _pod_group(kind, job, change, located) if is_original else ()
    return _controllers(kind, job, located, change.envelope, made)


def pods_of(kind: JobKind, job: CustomJob, taken: Collection[str]) -> Iterator[tuple[str, list[Pod]]]:
    """By pod set, the pods that the job would run now if it were resumed. None has a name that is `taken`."""
    resumed = replace(job, spec=replace(job.spec, suspend=False))
    for each in _controllers(kind, resumed, Located(Added(object=job), "", 0), {}, ()):
        prefix = each.manifest.metadata.name if len(job.spec.pod_sets) > 1 else job.metadata.name
        names = (name for number in count(1) if (name := f"{prefix}-{number:05}") not in taken)
        yield each.pod_set.name, [each.pod(next(names), slot=slot) for slot in range(each.pod_count())]


def _controllers(
    kind: JobKind, job: CustomJob, located: Located, envelope: dict[str, Any], made: tuple[Located, ...]
) -> Iterator[PodSetController]:
    copies = 0 if job.outcome else 1 if job.spec.groups is None else job.spec.groups
    group = {"scheduling.k8s.io/group-name": job.metadata.name} if kind.min_member else {}
    for each in job.spec.pod_sets:
        metadata = replace(each.template.metadata, annotations=each.template.metadata.annotations | group)
        spec = ControllerSpec(
            template=replace(each.template, metadata=metadata),
            parallelism=copies * each.count,
            completions=None if each.completions is None else copies * each.completions,
            suspend=bool(job.spec.suspend),
            managed_by=job.spec.managed_by,
        )
        own = replace(job.metadata, name=f"{job.metadata.name}-{each.name}")
        manifest = ControllerManifest(
            kind="Job", metadata=own, spec=spec, status=ControllerStatus(each.ended)
        )
        yield PodSetController(located, envelope, manifest, made=made, kind=kind, job=job, pod_set=each)
        made = ()


def _pod_group(kind: JobKind, job: CustomJob, change: ObjectEvent, located: Located) -> tuple[Located, ...]:
    if not kind.min_member or not isinstance(event := located.event, Added | Modified | Deleted):
        return ()
    try:
        least = count_at(change.document, kind.min_member, 0) or sum(one.count for one in job.spec.pod_sets)
    except InvalidFieldError as error:
        raise located.error(error.path, error.cause) from None
    metadata = ObjectMeta(name=job.metadata.name, namespace=job.metadata.namespace)
    group = PodGroup(api_version=f"{VOLCANO}/v1beta1", metadata=metadata, spec=PodGroupSpec(min_member=least))
    return (replace(located, event=replace(event, object=group)),)
