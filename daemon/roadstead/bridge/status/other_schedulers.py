"""Finds the jobs and pods that name a queue, and whose pods are left to a scheduler that knows of none."""

from collections.abc import Sequence

from roadstead.wire.errors import quoted
from roadstead.wire.jobs import as_custom
from roadstead.workloads.kinds.declared import QUEUE_NAME
from roadstead_schemas.batch import CustomJob, Job
from roadstead_schemas.meta import Object
from roadstead_schemas.pods import Pod


def other_scheduler_note(manifest: Object, names: Sequence[str]) -> str:
    """Empty if there is nothing to say."""
    if not (queue := manifest.metadata.labels.get(QUEUE_NAME)):
        return ""
    if isinstance(manifest, Pod) and not manifest.spec.node_name:
        specs, is_stuck = [manifest.spec], bool(manifest.spec.scheduling_gates)
    elif isinstance(manifest, Job | CustomJob) and not (job := as_custom(manifest)).outcome:
        specs = [] if job.spec.managed_by else [each.template.spec for each in job.spec.pod_sets]
        is_stuck = bool(job.spec.suspend)
    else:
        return ""
    others = [spec.scheduler_name for spec in specs if spec.scheduler_name not in ("", *names)]
    if not others:
        return ""
    outcome = "will never be admitted" if is_stuck and len(others) == len(specs) else "can pass its quota"
    return (
        f"It names the queue {quoted(queue)} but {outcome}, since it has the schedulerName "
        f"{quoted(others[0])}. Create it again with schedulerName: {names[0]}"
    )
