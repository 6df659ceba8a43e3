"""The policy for gangs that name no queue."""

from roadstead.cluster.changes import Change
from roadstead.cluster.context import Context
from roadstead.model.pod import Pod
from roadstead.placement.group import NoRoom
from roadstead.placement.plugins.topology_domain import LAYOUT_TOPICS
from roadstead.quota.planner import Planner
from roadstead.quota.policy import Impact, Policy, Service, Turns
from roadstead.topology.rules import check_layout
from roadstead.workloads.kinds.group_topology import check_group_topology
from roadstead.workloads.kinds.pod_group import check_group, gang_pod_set, gang_spec
from roadstead.workloads.model import Workload, WorkloadSpec
from roadstead.workloads.proposals import Proposal, Result, SetFlavors
from roadstead.workloads.status import WorkloadRef
from roadstead.workloads.tree import Leaf, Tree
from roadstead_schemas.meta import Object


class UnqueuedGangs(Policy):
    """One queue with no limits, so that nodes are all that a gang can lack."""

    name = ""
    kinds = LAYOUT_TOPICS

    def __init__(self, context: Context) -> None:
        self._objects, self._warn = context.cluster.objects, context.outbox.warn

    def check(self, manifest: Object) -> None:
        check_group(manifest, self._objects, self._warn)
        check_group_topology(manifest)
        check_layout(manifest)

    def impact_of(self, change: Change) -> Impact:
        """New trees give every waiting workload another attempt, in any queue."""
        return Impact(reconfigure=not (change.old and change.new and change.old.spec == change.new.spec))

    def configure(self) -> list[Tree]:
        return [Tree(self.name, Leaf(""))]

    def ref_for(self, pod: Pod, gang: WorkloadRef | None) -> WorkloadRef | None:
        return gang

    def spec_of(self, workload: Workload) -> WorkloadSpec:
        return gang_spec(workload, self._objects)

    def pod_set_of(self, pod: Pod, ref: WorkloadRef, spec: WorkloadSpec) -> str:
        return gang_pod_set(pod, ref)

    def attempt(self, workload: Workload, planner: Planner) -> Result:
        """As many of its pods as fit, if that is enough."""
        asks = planner.asks(workload)
        most, least = asks[0]._replace(needed=asks[-1].needed), asks[-1]
        flavors: SetFlavors = {name: {} for name in most.sets}
        if workload.reserved and (kept := planner.honour_reservation(least)):
            return kept
        if not isinstance(placements := planner.place(most, flavors), NoRoom):
            return Proposal(placements, flavors)
        # One pod set's spare pods may have taken the room that another's minimum needs.
        if (
            len(asks) > 1
            and workload.spec.set_sizes
            and not isinstance(needed := planner.place(least, flavors), NoRoom)
        ):
            return Proposal(needed, flavors)
        return planner.place_by_priority(least, flavors) or planner.no_room(least, [placements])

    def serve(self, tree: Tree, turns: Turns, planner: Planner) -> Service:
        [leaf] = tree.leaves
        while (workload := turns.head(leaf)) is not None:
            yield workload.rank
            turns.take(leaf)
