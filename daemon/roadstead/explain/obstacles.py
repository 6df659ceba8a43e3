"""Every filter's word on every node, where an attempt stops at the first that refuses."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from roadstead.cluster.claims import ClaimKind
from roadstead.cluster.columns import Mask
from roadstead.cluster.devices import spare
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.explain import answers
from roadstead.explain.devices import device_details
from roadstead.explain.words import counted, listed, spell_requirement, spell_taint
from roadstead.model.pod import Pod
from roadstead.model.quantity import GPU, format_amount
from roadstead.model.selectors import Selector, holds
from roadstead.model.taints import repels
from roadstead.placement.placer import Placer
from roadstead.placement.plugins.devices.plugin import DynamicResources
from roadstead.placement.plugins.gpu_devices import GpuDevices
from roadstead.placement.plugins.node_affinity import RequiredNodes
from roadstead.placement.plugins.node_ports import NodePorts
from roadstead.placement.plugins.resources_fit import ResourcesFit
from roadstead.placement.plugins.taint_toleration import HardTaints
from roadstead.placement.slots import FilterSlot, PluginError
from roadstead.plugins import UnschedulableError

_MAX_GROUPS = 20
_MAX_EXAMPLES = 3
_MAX_CLAIMED_NODES = 200


class Group(NamedTuple):
    """The nodes that have exactly these blockers, the nearest to fitting first."""

    blockers: list[tuple[FilterSlot, str]]
    rows: np.ndarray


class Obstacles:
    """It describes the state that it was made in, so it is used inside the same plan."""

    def __init__(self, cluster: Cluster, placer: Placer, pod: Pod) -> None:
        self._cluster, self._pod = cluster, pod
        self._masks: dict[str, tuple[FilterSlot, Mask]] = {}
        self._refused = np.zeros(len(cluster.nodes), dtype=np.bool_)
        for slot in placer.filters:
            for reason, mask in self._reasons(slot):
                self._blame(slot, reason, mask)
        # A filter that does not see claims is asked again with the claimants present.
        claimed = sorted(cluster.claimed_nodes.keys() & cluster.nodes.keys())
        for node in (cluster.nodes[name] for name in claimed[:_MAX_CLAIMED_NODES]):
            if not self._refused[node.row] and (refusal := placer.refusal(pod, node)):
                self._blame(*refusal, np.arange(len(self._refused)) == node.row)
        self.groups = self._grouped()

    def survey(self, featured: NodeState | None = None) -> answers.NodeSurvey:
        blockers = [
            answers.Blocker(slot.name, reason, int(mask.sum()))
            for reason, (slot, mask) in self._masks.items()
        ]
        shown = self.groups[:_MAX_GROUPS]
        shown += [each for each in self.groups[_MAX_GROUPS:] if featured and featured.row in each.rows]
        return answers.NodeSurvey(
            total=len(self._refused),
            fitting=int((~self._refused).sum()),
            blockers=sorted(blockers, key=lambda each: (-each.nodes, each.reason)),
            groups=[self._described(group, featured) for group in shown],
            more_groups=len(self.groups) - len(shown),
        )

    def _reasons(self, slot: FilterSlot) -> list[tuple[str, Mask]]:
        try:
            state = slot.plugin.prepare(self._pod)
        except UnschedulableError as error:
            return [(str(error), np.ones_like(self._refused))]
        except Exception as error:
            raise PluginError(slot.name, error) from error
        return [] if state is None else slot.reasons(state, self._cluster.table.everything)

    def _blame(self, slot: FilterSlot, reason: str, mask: Mask) -> None:
        if mask.any():
            first, earlier = self._masks.get(reason, (slot, mask))
            self._masks[reason] = first, earlier | mask
            self._refused |= mask

    def _grouped(self) -> list[Group]:
        table, rows = self._cluster.table, np.flatnonzero(self._refused)
        if not len(rows):
            return []
        gap = np.zeros(len(rows))
        for resource, amount in self._pod.shape.demand:
            gap += np.maximum(1 - table.everything.free(resource)[rows].astype(np.float64) / amount, 0)
        masks = [mask[rows] for _, mask in self._masks.values()]
        order = np.lexsort([table.name_penalties()[rows], gap, *masks])
        matrix = np.array(masks)[:, order]
        starts = [0, *(np.flatnonzero((matrix[:, 1:] != matrix[:, :-1]).any(axis=0)) + 1).tolist()]
        blockers = [(slot, reason) for reason, (slot, _) in self._masks.items()]
        groups = [
            Group([blockers[index] for index in np.flatnonzero(matrix[:, start])], members)
            for start, members in zip(starts, np.split(rows[order], starts[1:]), strict=True)
        ]
        return sorted(groups, key=lambda group: (len(group.blockers), -len(group.rows)))

    def _described(self, group: Group, featured: NodeState | None) -> answers.NodeGroup:
        nodes = [self._cluster.table.states[row] for row in group.rows[:_MAX_EXAMPLES]]
        if featured is not None and featured.row in group.rows:
            nodes = [featured, *(node for node in nodes if node is not featured)][:_MAX_EXAMPLES]
        slots = dict.fromkeys(slot for slot, _ in group.blockers)
        examples = [
            answers.Example(node.name, [line for slot in slots for line in _details(slot, self._pod, node)])
            for node in nodes
        ]
        return answers.NodeGroup(len(group.rows), [reason for _, reason in group.blockers], examples)


def shortages(fit: ResourcesFit, pod: Pod, node: NodeState) -> Iterator[tuple[str, int, int]]:
    """Each resource that the node lacks, with what is wanted and what is free."""
    for resource, wanted in fit.demand_of(pod):
        if (room := node.room(resource, pod.priority)) < wanted:
            yield resource, wanted, max(room, 0)


def gpu_room(pod: Pod, node: NodeState) -> tuple[int, int]:
    """The untouched devices, and the most thousandths that are free on one."""
    return spare(node.device_use(pod.priority), node.allocatable.get(GPU, 0))


def _details(slot: FilterSlot, pod: Pod, node: NodeState) -> Iterator[str]:
    match slot.plugin:
        case ResourcesFit() as fit:
            for name, wanted, free in shortages(fit, pod, node):
                yield f"{name}: {format_amount(name, wanted)} wanted, {format_amount(name, free)} free"
            claims = [claim for claim in node.claims.values() if claim.level >= pod.priority]
            if claimants := sorted(each.pod.key for each in claims if each.kind is not ClaimKind.ADVANCE):
                yield f"room is held for {listed(claimants)}"
            # The placeholders of an advance reservation are named under their holder.
            if holders := {
                each.pod.key.rpartition("/")[0] for each in claims if each.kind is ClaimKind.ADVANCE
            }:
                yield f"room is reserved for {listed(sorted(holders))}"
        case GpuDevices():
            untouched, largest = gpu_room(pod, node)
            yield f"{counted(untouched, 'GPU')} untouched, and at most {largest / 1000:g} free on one"
        case DynamicResources() as plugin:
            yield from device_details(plugin, pod, node)
        case HardTaints():
            yield from (f"taint {spell_taint(t)}" for t in node.taints if repels([t], pod.spec.tolerations))
        case RequiredNodes() if rule := pod.shape.node_rule:
            yield from _unmet(rule.selector, node)
            if rule.terms and not any(term.matches(node.name, node.labels) for term in rule.terms):
                yield from _unmet(rule.terms[0].labels, node)
        case NodePorts():
            for other in sorted(node.pods.values(), key=lambda each: each.key):
                taken = (port for port in other.shape.ports if any(map(port.clashes_with, pod.shape.ports)))
                yield from (f"port {port.number} is taken by {other.key}" for port in taken)


def _unmet(selector: Selector, node: NodeState) -> Iterator[str]:
    for requirement in selector:
        if not holds(requirement, value := node.labels.get(requirement.key)):
            yield f"wants {spell_requirement(requirement)}, has {'no such label' if value is None else value}"
