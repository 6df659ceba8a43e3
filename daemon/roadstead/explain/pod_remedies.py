"""Changes to the waiting pods that might get them past a node's blockers. Trials say which of them do.

Remedies that remove items of one list come last item first, so that any subset of them is a valid patch.
"""

from collections.abc import Iterator, Sequence

import msgspec

from roadstead.cluster.node_state import NodeState
from roadstead.explain.answers import ObjectChange
from roadstead.explain.obstacles import gpu_room
from roadstead.explain.patches import Step, drop, put
from roadstead.explain.trials import Remedy
from roadstead.explain.words import listed, spell_taint
from roadstead.model.gpus import SHARE_ANNOTATION
from roadstead.model.pod import Pod
from roadstead.model.quantity import CPU, GPU, MEMORY, PODS, format_amount, parse_amounts
from roadstead.model.requests import is_sidecar
from roadstead.model.taints import repels
from roadstead.placement.plugins.gpu_devices import GpuDevices
from roadstead.placement.plugins.node_affinity import NamedNodes, RequiredNodes
from roadstead.placement.plugins.node_ports import NodePorts
from roadstead.placement.plugins.pod_affinity import RequiredPods
from roadstead.placement.plugins.spread import HardSpread
from roadstead.placement.plugins.taint_toleration import HardTaints
from roadstead.placement.slots import FilterSlot
from roadstead_schemas.pods import Resources, Toleration
from roadstead_schemas.policy import PriorityClass

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_MIB = 2**20
# What an API server lets a patch change in a pod that exists.
_MUTABLE = ("/metadata/", "/spec/tolerations", "/spec/schedulingGates")


class PodRemedies:
    """For pods that have the same spec, as their owner wrote it."""

    def __init__(self, pods: Sequence[Pod]) -> None:
        self._pod, self._spec = pods[0], pods[0].spec
        self._names = [pod.key for pod in pods]

    def ungate(self) -> Remedy:
        gates = [gate.name for gate in self._spec.scheduling_gates]
        text = f"remove the scheduling gate{'s' * (len(gates) > 1)} {listed(gates)}"
        return self._remedy(text, drop("spec", "schedulingGates"))

    def promote(self, higher: PriorityClass) -> Remedy:
        name, policy = higher.metadata.name, higher.preemption_policy or "PreemptLowerPriority"
        fields = {"priorityClassName": name, "priority": higher.value, "preemptionPolicy": policy}
        steps = (put(value, "spec", field) for field, value in fields.items())
        return self._remedy(f"use the PriorityClass {name} ({higher.value})", *steps)

    def shrink(self, resource: str, target: int) -> Iterator[Remedy]:
        """Ask for at most this much. Asking for nothing is no fix."""
        wanted = self._pod.requests.get(resource, 0)
        if resource == MEMORY and target > _MIB:
            target -= target % _MIB
        if resource == PODS or not 0 < target < wanted:
            return
        steps: list[Step] = []
        for path, resources, amount in self._cuts(resource, wanted - target):
            steps.append(put(format_amount(resource, amount), *path, "requests", resource))
            # Kubernetes lets only CPU, memory and storage have a limit above the request.
            if resource in resources.limits and resource not in (CPU, MEMORY, "ephemeral-storage"):
                steps.append(put(format_amount(resource, amount), *path, "limits", resource))
        less, left = format_amount(resource, wanted - target), format_amount(resource, target)
        if steps:
            yield self._remedy(f"ask for {less} less {resource} ({left})", *steps)

    def relax(self, slot: FilterSlot, node: NodeState) -> Iterator[Remedy]:
        match slot.plugin:
            case HardTaints():
                yield from self._tolerate(node)
            case NamedNodes() | RequiredNodes():
                yield from self._unselect(node)
            case NodePorts():
                yield from self._free_ports()
            case HardSpread():
                yield from self._soften_spread()
            case RequiredPods():
                yield from self._drop_pod_terms()
            case GpuDevices():
                untouched, largest = gpu_room(self._pod, node)
                yield from self.shrink(GPU, untouched)
                if 0 < largest < self._pod.gpu_share:
                    share = f"{largest / 1000:g}"
                    step = put(share, "metadata", "annotations", SHARE_ANNOTATION)
                    yield self._remedy(f"ask for only {share} of a GPU", step)

    def _cuts(self, resource: str, excess: int) -> Iterator[tuple[tuple[str | int, ...], Resources, int]]:
        """Each request to lower, and to what. The largest containers give way first."""
        spec = self._spec

        def asked(resources: Resources) -> int:
            return parse_amounts(resources.requests, "").get(resource, 0)

        if spec.resources and resource in spec.resources.requests:
            if (most := asked(spec.resources) - excess) > 0:
                yield ("spec", "resources"), spec.resources, most
            return
        most = self._pod.requests[resource] - excess - parse_amounts(spec.overhead, "").get(resource, 0)
        if most <= 0:
            return
        sidecars = 0
        for index, each in enumerate(spec.init_containers):
            if is_sidecar(each):
                sidecars += asked(each.resources)
            elif asked(each.resources) > most - sidecars > 0:
                yield ("spec", "initContainers", index, "resources"), each.resources, most - sidecars
        over = sidecars + sum(asked(each.resources) for each in spec.containers) - most
        for index, each in sorted(enumerate(spec.containers), key=lambda item: -asked(item[1].resources)):
            if (cut := min(over, asked(each.resources))) > 0:
                over -= cut
                yield ("spec", "containers", index, "resources"), each.resources, asked(each.resources) - cut

    def _tolerate(self, node: NodeState) -> Iterator[Remedy]:
        taints = [each for each in node.taints if repels([each], self._spec.tolerations)]
        added = [msgspec.to_builtins(Toleration(key=t.key, value=t.value, effect=t.effect)) for t in taints]
        steps = [put(each, "spec", "tolerations", "-") for each in added]
        if not self._spec.tolerations:
            steps = [put(added, "spec", "tolerations")]
        if taints:
            names = listed([spell_taint(each) for each in taints])
            yield self._remedy(f"tolerate the taint{'s' * (len(taints) > 1)} {names}", *steps)

    def _unselect(self, node: NodeState) -> Iterator[Remedy]:
        for key, value in self._spec.node_selector.items():
            if node.labels.get(key) != value:
                yield self._remedy(
                    f"drop {key}={value} from its nodeSelector", drop("spec", "nodeSelector", key)
                )
        if self._spec.affinity.node_affinity.required is not None:
            step = drop("spec", "affinity", "nodeAffinity", _REQUIRED)
            yield self._remedy("drop its required node affinity", step)

    def _free_ports(self) -> Iterator[Remedy]:
        for index, container in enumerate(() if self._spec.host_network else self._spec.containers):
            for position, port in enumerate(container.ports):
                if port.host_port:
                    step = drop("spec", "containers", index, "ports", position, "hostPort")
                    yield self._remedy(f"do without the host port {port.host_port}", step)

    def _soften_spread(self) -> Iterator[Remedy]:
        for index, each in enumerate(self._spec.topology_spread_constraints):
            if each.when_unsatisfiable != "ScheduleAnyway":
                path = ("spec", "topologySpreadConstraints", index)
                steps = [put("ScheduleAnyway", *path, "whenUnsatisfiable")]
                steps += [drop(*path, "minDomains")] * (each.min_domains != 1)
                yield self._remedy(f"make its spread over {each.topology_key} ScheduleAnyway", *steps)

    def _drop_pod_terms(self) -> Iterator[Remedy]:
        affinity = self._spec.affinity
        for field, words, rules in (
            ("podAffinity", "pod affinity", affinity.pod_affinity),
            ("podAntiAffinity", "pod anti-affinity", affinity.pod_anti_affinity),
        ):
            for index, term in reversed(list(enumerate(rules.required))):
                step = drop("spec", "affinity", field, _REQUIRED, index)
                yield self._remedy(f"drop its required {words} on {term.topology_key}", step)

    def _remedy(self, text: str, *patch: Step) -> Remedy:
        if len(self._names) > 1:
            text += f", in each of {len(self._names):,} pods"
        recreates = not all(step["path"].startswith(_MUTABLE) for step in patch)
        return Remedy(ObjectChange(text, "patch", "Pod", self._names, list(patch), recreates=recreates))
