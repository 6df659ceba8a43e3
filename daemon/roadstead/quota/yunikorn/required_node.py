"""A DaemonSet's pod can run on one node only, so it takes room there even from pods of its own priority."""

from msgspec.structs import replace

from roadstead.cluster.changes import Topic
from roadstead.cluster.signals import Event, PodSignal, VictimAvailable
from roadstead.model.pod import Pod
from roadstead.model.shape import HIGHEST_PRIORITY
from roadstead.placement.group import Placement
from roadstead.preemption.priority import REASON
from roadstead.preemption.search import Preemption, VictimSearch
from roadstead.queueing.hints import GroupedWaiters, Waiters
from roadstead.quota.planner import Planner
from roadstead.quota.yunikorn.marks import Originators, belongs_to_node, has_opted_out, required_node_of
from roadstead.quota.yunikorn.queues import LeafQueue
from roadstead.workloads.proposals import Proposal, Victim


class RequiredNodeHints:
    """The rejector of such a pod that has found no victims. It wakes the pod when its node changes."""

    id = name = "RequiredNode"
    profile = ""
    topics: frozenset[str] | None = frozenset(
        {VictimAvailable.topic, Topic.POD_ADDED, Topic.POD_DELETED, Topic.POD_SHRUNK, Topic.NODE_ALLOCATABLE}
    )

    def __init__(self) -> None:
        self.waiters: Waiters = GroupedWaiters(required_node_of, self.hint)

    def hint(self, pod: Pod, event: Event) -> bool:
        node = event.pod.node_name if isinstance(event, PodSignal) else getattr(event, "node_name", "")
        return node == required_node_of(pod)

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        return new.priority > old.priority


def clear_required_node(
    pod_set: str, pod: Pod, planner: Planner, originators: Originators, *, takes_equals: bool
) -> Proposal | None:
    """It changes nothing. Originators and pods that have opted out go only if the others are not enough."""
    cluster = planner.cluster
    if (node := cluster.nodes.get(required_node_of(pod))) is None:
        return None

    def is_immune(other: Pod) -> bool:
        workload = planner.workloads.of_pod.get(other.key)
        is_queued = workload is not None and isinstance(workload.leaf, LeafQueue)
        return other.priority >= pod.priority and (belongs_to_node(other) or not is_queued)

    def is_last_resort(other: Pod) -> bool:
        is_marked = other in originators or has_opted_out(other, cluster.objects)
        return is_marked or belongs_to_node(other) or is_immune(other)

    # The search takes only pods of lower priority than the one that it is given.
    raised = replace(pod, priority=min(pod.priority + takes_equals, HIGHEST_PRIORITY))
    search, placer = VictimSearch(cluster, planner.ledger), planner.placer.placer_for(pod)
    with cluster.plan():
        cluster.release_claims_of(pod)
        cluster.let_yield(raised.priority, lambda _: False)
        for spare in (is_last_resort, is_immune):
            if isinstance(found := search.on_node(placer, raised, node, spare), Preemption):
                why = f"preempted for {pod.key}, a DaemonSet's pod that can run only on {node.name}"
                placement = Placement(pod_set, replace(found.placed, priority=pod.priority))
                return Proposal(
                    [placement], victims=[Victim(one, REASON, why) for one in found.victims], waits=True
                )
    return None
