"""One node: its pods, its devices and who holds them, and the room that is held on it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from roadstead.cluster.claims import Claim
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.table import Nodes
from roadstead.engine import Engine
from roadstead.explain.answers import NotFoundError
from roadstead.explain.domains import domains_of_node
from roadstead.explain.history import History
from roadstead.explain.listing_answers import (
    ClaimRow,
    DeviceHolder,
    DeviceRow,
    NodeDetails,
    NodePod,
    NodeResource,
    TaintRow,
)
from roadstead.explain.listings import Sees, priority_of, state_of, usage_of
from roadstead.model.gpus import share_on
from roadstead.model.limits import MAX_GPUS
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import GPU, PODS
from roadstead.placement.plugins.devices.claims import carried_by
from roadstead.placement.plugins.devices.ledger import DeviceLedger
from roadstead.placement.plugins.devices.pools import Holding, PoolKey
from roadstead.wire.errors import quoted
from roadstead.workloads.amounts import demand_of, in_whole_units


def node_details(engine: Engine, history: History, name: str, sees: Sees = lambda _: True) -> NodeDetails:
    """Raises NotFoundError."""
    if (node := engine.cluster.nodes.get(name)) is None:
        raise NotFoundError(f"there is no node {quoted(name)}")
    pods = [_pod_row(engine, history, pod) for key, pod in sorted(node.pods.items()) if sees(key)]
    return NodeDetails(
        name=name,
        cordoned=node.manifest.spec.unschedulable,
        labels=dict(sorted(node.labels.items())),
        taints=[TaintRow(each.key, each.value or "", each.effect) for each in node.taints],
        domains=list(domains_of_node(engine.cluster, node)),
        resources=list(_resources(engine, node)),
        pods=pods,
        hidden_pods=len(node.pods) - len(pods),
        devices=[*_gpus(engine, node), *_sliced_devices(engine, node)],
        claims=[_claim_row(engine, claim) for _, claim in sorted(node.claims.items())],
    )


def _requests(engine: Engine, pod: Pod) -> dict[str, float]:
    return {name: in_whole_units(name, n) for name, n in sorted(_demand(engine, pod).items()) if name != PODS}


def _demand(engine: Engine, pod: Pod) -> dict[str, int]:
    """A share that is stated as memory depends on the node."""
    if not pod.gpu_memory_mib:
        return demand_of(pod)
    return demand_of(pod) | {GPU: share_on(pod, engine.cluster.nodes[pod.node_name].device_mib)}


def _resources(engine: Engine, node: NodeState) -> Iterator[NodeResource]:
    held: Counter[str] = Counter()
    for claim in node.claims.values():
        held.update(_demand(engine, claim.pod))
    row = Nodes(engine.cluster.table, np.array([node.row]))
    for name in sorted({*node.allocatable, *node.used, *held}):
        has, used = (each.item() for each in usage_of(row, name))
        if (has or used or held[name]) and (name != PODS or node.node.limits_pods):
            yield NodeResource(name, has, used, in_whole_units(name, held[name]))


def _pod_row(engine: Engine, history: History, pod: Pod) -> NodePod:
    workload = engine.quota.workloads.of_pod.get(pod.key)
    name, queue = (workload.spec.name, workload.queue or None) if workload else (None, None)
    state = state_of(engine, history, pod.key)
    return NodePod(pod.key, state, priority_of(engine, pod), name, queue, _requests(engine, pod))


def _claim_row(engine: Engine, claim: Claim) -> ClaimRow:
    owner = engine.quota.workloads.by_key.get(claim.owner.removeprefix("/"))
    priority = owner.priority if owner else claim.pod.priority
    return ClaimRow(claim.kind.value, _beneficiary(engine, claim), priority, _requests(engine, claim.pod))


def _beneficiary(engine: Engine, claim: Claim) -> str:
    """The pod if that exists, or else the workload or the moved pod that a placeholder stands for."""
    if claim.pod.key in engine.pods:
        return claim.pod.key
    if (owner := engine.quota.workloads.by_key.get(claim.owner.removeprefix("/"))) is not None:
        return owner.spec.name
    return claim.beneficiary or claim.owner or f"{claim.pod.namespace}/{claim.pod.name}"


def _gpus(engine: Engine, node: NodeState) -> Iterator[DeviceRow]:
    """Those that a device class serves are listed with their slices instead."""
    holders: defaultdict[int, list[DeviceHolder]] = defaultdict(list)
    running = [(key, pod, False) for key, pod in sorted(node.pods.items())]
    claimed = [(_beneficiary(engine, claim), claim.pod, True) for _, claim in sorted(node.claims.items())]
    for name, pod, is_held in (*running, *claimed) if GPU not in node.served else ():
        for index in pod.devices:
            share = share_on(pod, node.device_mib) / WHOLE_GPU
            holders[index].append(DeviceHolder(name, None, share, is_held))
    installed = 0 if GPU in node.served else min(node.allocatable.get(GPU, 0), MAX_GPUS)
    return (
        DeviceRow(str(index), None, None, holders[index]) for index in sorted({*range(installed), *holders})
    )


def _sliced_devices(engine: Engine, node: NodeState) -> Iterator[DeviceRow]:
    ledger = DeviceLedger.of(engine.cluster)
    devices = ledger.inventory.offer(node).devices
    holders: defaultdict[tuple[PoolKey, object], dict[tuple[str, str], DeviceHolder]] = defaultdict(dict)

    def note(holding: Holding, pod: str | None, *, held: bool) -> None:
        for device, _ in holding.amounts:
            holder = DeviceHolder(pod, holding.claim, None, held)
            holders[holding.pool, device].setdefault((holding.claim, pod or ""), holder)

    for pool in {pool for pool, _ in devices}:
        for holding in pool.holdings:
            consumers = ledger.consumers_of(holding.claim)
            for key in consumers:
                note(holding, key, held=key in engine.pods and key not in engine.cluster.placed)
            if not consumers:
                note(holding, None, held=False)
    for claim in node.claims.values():
        for holding in carried_by(claim.pod):
            note(holding, _beneficiary(engine, claim), held=True)
    for pool, device in devices:
        found = holders[pool.key, device.name]
        yield DeviceRow(device.name, *pool.key, [found[key] for key in sorted(found)])
