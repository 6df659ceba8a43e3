"""What is kept of an invalid object that may put pods in a queue. Without it, they would pass that queue."""

from typing import TypeVar

from msgspec.structs import replace

from roadstead.wire.kinds import group_of
from roadstead_schemas.apps import ReplicaSet, ReplicationController, StatefulSet
from roadstead_schemas.batch import CustomJob, Deployment, Job
from roadstead_schemas.kueue import KUEUE, Workload
from roadstead_schemas.meta import Object, ObjectMeta

ObjectT = TypeVar("ObjectT", bound=Object)

# The annotation that says what is wrong with the object. Its space keeps Kubernetes users from setting it.
PROBLEM = "roadstead problem"

_OWNERS = (Job, CustomJob, ReplicaSet, StatefulSet, Deployment, ReplicationController)


def may_queue_pods(manifest: Object) -> bool:
    """A gang's object is not among these: its pods name it, and so wait while it is absent."""
    if isinstance(manifest, Workload):
        return group_of(manifest.api_version) in ("", KUEUE)
    return isinstance(manifest, _OWNERS)


def without_spec(manifest: ObjectT, metadata: ObjectMeta) -> ObjectT:
    named = {"job_kind": manifest.job_kind} if isinstance(manifest, CustomJob) else {}
    return type(manifest)(api_version=manifest.api_version, metadata=metadata, **named)


def with_problem(manifest: ObjectT, problem: str) -> ObjectT:
    annotations = manifest.metadata.annotations | {PROBLEM: problem}
    return replace(manifest, metadata=replace(manifest.metadata, annotations=annotations))


def problem_of(manifest: Object) -> str:
    """Empty for a valid object."""
    own = manifest.problem if isinstance(manifest, CustomJob) else ""
    return own or manifest.metadata.annotations.get(PROBLEM, "")
