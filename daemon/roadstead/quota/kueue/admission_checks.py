"""What the controllers of a queue's admission checks have written in a Workload object."""

from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.wire.times import unix_ms
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.lifecycle import DEACTIVATED
from roadstead.workloads.model import WorkloadSpec
from roadstead.workloads.updates import with_update
from roadstead_schemas import kueue
from roadstead_schemas.decisions import PodSetUpdate


def apply_checks(spec: WorkloadSpec, manifest: kueue.Workload, leaf: ClusterQueue) -> None:
    states = [each for each in manifest.status.admission_checks if each.name in leaf.checks]
    ready = [each for each in states if each.state == "Ready"]
    spec.ready_checks = frozenset(each.name for each in ready)
    if not spec.ready_checks.issuperset(leaf.checks_on(spec.granted)):
        # Its quota was only reserved.
        spec.granted = {}
    updates: dict[str, PodSetUpdate] = {}
    for each in (update for state in ready for update in state.pod_set_updates):
        own = PodSetUpdate(each.node_selector, each.tolerations, each.labels, each.annotations)
        updates[each.name] = merged(updates.get(each.name, PodSetUpdate()), own)
    spec.updates = updates
    spec.sets = tuple(
        one._replace(template=with_update(one.template, updates.get(one.name))) for one in spec.sets
    )
    if rejected := next((each for each in states if each.state == "Rejected"), None):
        spec.obstacle, spec.drain = Denial(Cause.CheckRejected, (rejected.name,)), DEACTIVATED
    elif retries := [each for each in states if each.state == "Retry"]:
        spec.obstacle = spec.obstacle or Denial(Cause.CheckRetries, (retries[0].name,))
        spec.drain = spec.drain or "AdmissionCheck"
        times = (
            unix_ms(each.last_transition_time) + 1000 * min(each.requeue_after_seconds, 2**31)
            for each in retries
            if each.last_transition_time
        )
        spec.retry_at_ms = max(times, default=None)


def merged(first: PodSetUpdate, second: PodSetUpdate) -> PodSetUpdate:
    return PodSetUpdate(
        first.node_selector | second.node_selector,
        tuple(dict.fromkeys(first.tolerations + second.tolerations)),
        first.labels | second.labels,
        first.annotations | second.annotations,
    )
