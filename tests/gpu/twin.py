"""The loss that the `gpu` policy minimises, from its definition: no arrays, no tables, nothing kept."""

import math
from collections import Counter
from functools import cache
from typing import NamedTuple

from roadstead.placement.plugins.gpu_forecast import MAX_WATCHED, PATIENCE, PRICE_STEPS
from roadstead.placement.plugins.gpu_fragmentation import EMPTINESS


class Free(NamedTuple):
    cpu: int
    memory: int
    devices: tuple

    def after(self, pod, devices):
        taken = pod.gpu_share or 1000
        left = tuple(free - taken * (device in devices) for device, free in enumerate(self.devices))
        return Free(self.cpu - pod.requests.get("cpu", 0), self.memory - pod.requests.get("memory", 0), left)


def free_on(node, priority):
    room = node.allocatable
    free = Free(room["cpu"], room["memory"], (1000,) * room.get("nvidia.com/gpu", 0))
    for pod in [*node.pods.values(), *(each.pod for each in node.claims.values() if each.level >= priority)]:
        free = free.after(pod, pod.devices)
    return Free(max(free.cpu, 0), max(free.memory, 0), tuple(max(left, 0) for left in free.devices))


def accepts(rule, node):
    return rule is None or rule.matches(node.name, node.labels)


def places(kind, free):
    needs = [(free.devices.count(1000), kind.gpu_milli // 1000), (free.cpu, kind.cpu_milli)]
    return min(room // need for room, need in [*needs, (free.memory, kind.memory)] if need)


class Twin:
    def __init__(self, cluster, pod):
        self.pod, self.weights = pod, dict(cluster.gpu_mix.weights)
        self.free = {node: free_on(node, pod.priority) for node in cluster.nodes.values()}
        total = sum(kind.gpu_milli * weight for kind, weight in self.weights.items())
        self.demand = Counter(
            {kind: kind.gpu_milli * weight / total for kind, weight in self.weights.items()}
        )
        self.filled = cache(self._filled)

    def losses(self, node):
        """For each choice of devices."""
        devices, share = self.free[node].devices, self.pod.gpu_share
        whole = tuple(device for device, free in enumerate(devices) if free == 1000)[: self.pod.shape.gpus]
        choices = [(device,) for device, free in enumerate(devices) if free >= share] if share else [whole]
        return {choice: self._loss(node, choice) for choice in choices}

    def _loss(self, node, devices):
        before = self.free[node]
        after = before.after(self.pod, devices)
        taken = sum(before.devices) - sum(after.devices)
        loss = self._stranded(after) - self._stranded(before) + EMPTINESS * sum(before.devices)
        if self.pod.gpu_share:
            loss += self.filled(before.devices[devices[0]]) - self.filled(after.devices[devices[0]]) - taken
        return loss + taken * self._selective_price(node) + self._large_loss(node, before, after)

    def _filled(self, gap):
        fitting = [(min(kind.gpu_milli, 1000), weight) for kind, weight in self.weights.items()]
        fitting = [(size, weight) for size, weight in fitting if size <= gap]
        chances = sum(weight for _, weight in fitting) + sum(self.weights.values()) / PATIENCE
        return sum(weight * (size + self.filled(gap - size)) for size, weight in fitting) / chances

    def _stranded(self, free):
        def idle(room, need_of):
            fed = {kind: room / need_of(kind) * kind.gpu_milli for kind in self.demand if need_of(kind)}
            return sum(self.demand[kind] * max(sum(free.devices) - fed[kind], 0) for kind in fed)

        return max(idle(free.cpu, lambda kind: kind.cpu_milli), idle(free.memory, lambda kind: kind.memory))

    def _price(self, share, supply):
        pressure = share * sum(sum(free.devices) for free in self.free.values()) / max(supply, 1)
        return math.floor(min(pressure, 1) ** 2 * PRICE_STEPS) / PRICE_STEPS

    def _selective_price(self, node):
        price = 0
        for rule in {kind.rule for kind in self.demand if kind.rule and accepts(kind.rule, node)}:
            supply = sum(sum(free.devices) for each, free in self.free.items() if accepts(rule, each))
            price += self._price(
                sum(share for kind, share in self.demand.items() if kind.rule == rule), supply
            )
        return min(price, 1)

    def _large_loss(self, node, before, after):
        large = [kind for kind, _ in self.demand.most_common() if kind.gpu_milli > 1000][:MAX_WATCHED]
        loss = 0
        for kind in (kind for kind in large if accepts(kind.rule, node)):
            supply = sum(places(kind, free) for each, free in self.free.items() if accepts(kind.rule, each))
            price = self._price(self.demand[kind], supply * kind.gpu_milli)
            loss += price * kind.gpu_milli * (places(kind, before) - places(kind, after))
        return loss
