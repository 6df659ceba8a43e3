"""Finds a job whose pods are another scheduler's. It has no workload, so only its object tells of it."""

from collections.abc import Iterator

from roadstead.engine import Engine
from roadstead.wire.jobs import as_custom
from roadstead.workloads.kinds.declared import is_finished
from roadstead_schemas import kueue
from roadstead_schemas.batch import CustomJob, Job


def other_scheduler_of(engine: Engine, name: str) -> str:
    """Empty unless an unfinished job or Workload of this name leaves its pods to another scheduler."""
    return next(_other_schedulers(engine, name), "")


def _other_schedulers(engine: Engine, name: str) -> Iterator[str]:
    is_ours = engine.parts.profiles.answers_to
    objects, (namespace, _, own) = engine.cluster.objects, name.partition("/")
    jobs: list[Job | CustomJob] = [
        *objects.in_namespace(Job, namespace),
        *objects.in_namespace(CustomJob, namespace),
    ]
    # One pod set of ours makes a job ours, but a Workload needs all of them.
    for job in (as_custom(each) for each in jobs if each.metadata.name == own):
        names = [each.template.spec.scheduler_name for each in job.spec.pod_sets]
        if not job.outcome and not any(map(is_ours, names)):
            yield from names
    for workload in objects.in_namespace(kueue.Workload, namespace):
        if workload.metadata.name == own and not is_finished(workload):
            names = [each.template.spec.scheduler_name for each in workload.spec.pod_sets]
            yield from (each for each in names if not is_ours(each))
