"""Owners that can put their pods in a queue."""

from typing import ClassVar

from roadstead_schemas.meta import Condition, Object, Part
from roadstead_schemas.pods import PodTemplate


class JobSpec(Part, frozen=True):
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    template: PodTemplate = PodTemplate()


class JobStatus(Part, frozen=True):
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()


class Job(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("batch",)

    spec: JobSpec = JobSpec()
    status: JobStatus = JobStatus()


class Deployment(Object, frozen=True):
    """Only its labels matter."""

    api_groups: ClassVar[tuple[str, ...]] = ("apps",)


BatchObject = Job | Deployment
