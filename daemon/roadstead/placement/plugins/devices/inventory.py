"""Which devices there are, and which nodes reach them."""

from collections.abc import Iterable

import numpy as np

from roadstead.cluster.changes import DEVICES_CHANGED
from roadstead.model.limits import MAX_GPUS
from roadstead.placement.plugins.devices.offers import Offer
from roadstead.placement.plugins.devices.pools import Holding, Pool, PoolKey
from roadstead.placement.plugins.devices.slices import Device, Slice
from roadstead.plugins import Change, Cluster, Node
from roadstead.wire.times import unix_ms
from roadstead_schemas.devices import DeviceClass, DeviceTaintRule, ResourceSlice

_IMPLICIT_NAME = "deviceclass.resource.kubernetes.io/"


class Inventory:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.classes = cluster.objects.of(DeviceClass)
        self.pools: dict[PoolKey, Pool] = {}
        # The class that serves each extended resource.
        self.class_for: dict[str, str] = {}
        # The pools with devices on each node. Under no name, those with devices that several nodes reach.
        self._by_node: dict[str, set[Pool]] = {}
        # The pools that more than one node may reach.
        self.spanning: set[Pool] = set()
        self._offers: dict[str, Offer] = {}

    def offer(self, node: Node) -> Offer:
        if (offer := self._offers.get(node.name)) is None:
            pools = {*self._by_node.get(node.name, ()), *self._by_node.get("", ())}
            rules = self._cluster.objects.of(DeviceTaintRule)
            offer = self._offers[node.name] = Offer(node, pools, self.classes, rules)
        return offer

    def nodes_of(self, pool: Pool) -> list[Node]:
        nodes, table = self._cluster.nodes, self._cluster.table
        if (name := pool.sole_node) is not None:
            return [nodes[name]] if name in nodes else []
        reached = np.zeros(len(table.states), dtype=np.bool_)
        for reach in pool.reaches if nodes else ():
            if not reach.node_name:
                reached |= table.everything.matching_rule(reach.rule) if reach.rule else True
            elif reach.node_name in nodes:
                reached[nodes[reach.node_name].row] = True
        return list(table.everything.where(reached))

    def count(self, holdings: Iterable[Holding], sign: int, level: int | None = None) -> None:
        for holding in holdings:
            pool = self._pool(holding.pool)
            if pool.count(holding, sign, level):
                for node in self.nodes_of(pool):
                    self._cluster.table.touches.note(node.row)
            if pool.is_unused:
                del self.pools[pool.key]

    def announce(self, holdings: Iterable[Holding]) -> None:
        """Have the waiting pods told that more may be had of these pools. Never inside a plan."""
        for holding in holdings:
            if (pool := self.pools.get(holding.pool)) is not None:
                self._announce(pool)

    def slice_changed(self, old: ResourceSlice | None, new: Slice | None) -> None:
        manifests = [each for each in (old, new.manifest if new else None) if each is not None]
        name, specs = manifests[0].metadata.name, [each.spec for each in manifests]
        for key in dict.fromkeys((spec.driver, spec.pool.name) for spec in specs):
            pool = self._pool(key)
            before = self.nodes_of(pool)
            if pool.reaches:
                # A flaw that is gone from a node lets `All` be served there.
                self._announce(pool)
            for node_name in {reach.node_name for reach in pool.reaches}:
                self._by_node[node_name].remove(pool)
                if not self._by_node[node_name]:
                    del self._by_node[node_name]
            pool.slices.pop(name, None)
            if new is not None and key == (new.spec.driver, new.spec.pool.name):
                pool.slices[name] = new
            pool.read_slices()
            (self.spanning.add if pool.sole_node is None else self.spanning.discard)(pool)
            for reach in pool.reaches:
                self._by_node.setdefault(reach.node_name, set()).add(pool)
            self.renew(dict.fromkeys([*before, *self.nodes_of(pool)]))
            if pool.reaches:
                self._announce(pool)
            if pool.is_unused:
                del self.pools[key]

    def classes_changed(self) -> None:
        self.class_for = {_IMPLICIT_NAME + name: name for name in self.classes}
        for each in sorted(self.classes.values(), key=_newest_first):
            if each.spec.extended_resource_name:
                self.class_for.setdefault(each.spec.extended_resource_name, each.metadata.name)
        self.taints_changed()

    def taints_changed(self) -> None:
        self.renew(self._cluster.nodes.values())
        self._cluster.changes.append(Change(DEVICES_CHANGED, "", None, None))

    def node_changed(self, name: str) -> None:
        self._offers.pop(name, None)
        if (self._by_node or self._cluster.served) and name in self._cluster.nodes:
            self.renew([self._cluster.nodes[name]])

    def renew(self, nodes: Iterable[Node]) -> None:
        """The resources that classes serve become allocatable, so whatever counts resources counts them."""
        for node in nodes:
            self._offers.pop(node.name, None)
            self._cluster.touch(node.name)
            counts = {name: self._supply(node, each) for name, each in self.classes.items()}
            served = {
                resource: count for resource, name in self.class_for.items() if (count := counts.get(name))
            }
            self._cluster.serve(node, served)

    def _supply(self, node: Node, device_class: DeviceClass) -> int:
        """A device whose selector errs is counted, so that the search is reached and reports the error."""
        supply, selectors = 0, device_class.spec.selectors
        for _, device in self.offer(node).devices:
            if all(device.verdict(each.cel.expression) for each in selectors):
                supply += (
                    MAX_GPUS if device.spec.allow_multiple_allocations and not _is_taken_whole(device) else 1
                )
        return supply

    def _pool(self, key: PoolKey) -> Pool:
        return self.pools.get(key) or self.pools.setdefault(key, Pool(key))

    def _announce(self, pool: Pool) -> None:
        self._cluster.changes.append(Change(DEVICES_CHANGED, pool.sole_node or "", None, None))


def _is_taken_whole(device: Device) -> bool:
    """By a request that names no capacity."""
    return any(0 < each.size < 2 * each.default for each in device.capacity.values())


def _newest_first(device_class: DeviceClass) -> tuple[int, str]:
    created = device_class.metadata.creation_timestamp
    return -unix_ms(created) if created else 0, device_class.metadata.name
