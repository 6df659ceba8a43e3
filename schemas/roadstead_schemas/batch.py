"""Owners that can put their pods in a queue."""

from typing import ClassVar

from roadstead_schemas.meta import Condition, Object, Part
from roadstead_schemas.pods import PodTemplate


class JobSpec(Part, frozen=True):
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    template: PodTemplate = PodTemplate()
    managed_by: str = ""
    active_deadline_seconds: int | None = None


class JobStatus(Part, frozen=True):
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()
    failed_indexes: str = ""


class Job(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("batch",)

    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()


class Deployment(Object, frozen=True):
    """Only its labels matter."""

    api_groups: ClassVar[tuple[str, ...]] = ("apps",)


class JobPodSet(Part, frozen=True):
    name: str = "main"
    template: PodTemplate = PodTemplate()
    # How many pods run at once, and the fewest that it can start with.
    count: int = 1
    min_count: int | None = None
    # How many must end in all, and how many have. With no `completions`, the first success ends the set.
    completions: int | None = None
    ended: int = 0
    pod_index_label: str = ""
    sub_group_index_label: str = ""
    sub_group_count: int = 0


class CustomJobSpec(Part, frozen=True):
    pod_sets: tuple[JobPodSet, ...] = ()
    # Null if it cannot be suspended.
    suspend: bool | None = None
    # The controller that runs it elsewhere, if one does.
    managed_by: str = ""
    # How many copies of its pod sets there are, if each is a workload.
    groups: int | None = None


class CustomJob(Object, frozen=True, kw_only=True):
    """Roadstead's own kind: what is kept of a JobSet, a RayJob or any other kind of job."""

    api_groups: ClassVar[tuple[str, ...]] = ("roadstead",)

    job_kind: str
    spec: CustomJobSpec = CustomJobSpec()
    # Succeeded or Failed, once it has ended.
    outcome: str = ""
    # Why its pod sets could not be read.
    problem: str = ""


BatchObject = Job | Deployment | CustomJob
