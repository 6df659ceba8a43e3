"""One driver's pool: its devices, and how much of them is taken. Allocations outlive the slices."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from typing import NamedTuple, TypeVar

from roadstead.model.quantity import parse_all_thousandths
from roadstead.placement.plugins.devices.slices import Device, Reach, Slice
from roadstead_schemas.devices import DeviceAllocation

KeyT = TypeVar("KeyT", bound=Hashable)
PoolKey = tuple[str, str]
# Under a device's name, how many hold it. Under the keys that the functions below make, what those say.
Load = dict[Hashable, int]


def whole_key(device: str) -> Hashable:
    """How many hold the device for themselves alone."""
    return (device,)


def capacity_key(device: str, qualified_name: str) -> Hashable:
    return device, qualified_name


def counter_key(counter: tuple[str, str]) -> Hashable:
    return (counter,)


class Holding(NamedTuple):
    """What one claim takes of one pool. Equal holdings count once, however many pods carry them."""

    pool: PoolKey
    claim: str
    amounts: tuple[tuple[Hashable, int], ...]


def holdings_of(claim: str, allocation: DeviceAllocation) -> list[Holding]:
    """Raises InvalidFieldError."""
    by_pool: dict[PoolKey, list[tuple[Hashable, int]]] = {}
    for result in allocation.devices.results:
        if result.admin_access:
            continue
        amounts = by_pool.setdefault((result.driver, result.pool), [])
        amounts.append((result.device, 1))
        if result.share_id is None and not result.consumed_capacity:
            amounts.append((whole_key(result.device), 1))
            continue
        consumed = parse_all_thousandths(result.consumed_capacity, "status.allocation.consumedCapacity")
        for name, amount in sorted(consumed.items()):
            qualified = name if "/" in name else f"{result.driver}/{name}"
            amounts.append((capacity_key(result.device, qualified), amount))
    return [Holding(pool, claim, tuple(amounts)) for pool, amounts in by_pool.items()]


class Pool:
    def __init__(self, key: PoolKey) -> None:
        self.key = key
        self.slices: dict[str, Slice] = {}
        # These follow from the slices of the newest generation.
        self.devices: dict[str, Device] = {}
        self.counters: dict[tuple[str, str], int] = {}
        # How many devices draw on each counter.
        self.contention: Counter[tuple[str, str]] = Counter()
        self.reaches: set[Reach] = set()
        # Why nothing may be taken from it.
        self.flaw = ""
        # How many carry each holding: claims, and pods that are placed.
        self.holdings: dict[Holding, int] = {}
        # The same for pods that only have room held, by the level of their claims on that room.
        self.holds: dict[tuple[Holding, int], int] = {}
        # It grows whenever either changes.
        self.version = 0
        self._load: Load = {}

    @property
    def is_unused(self) -> bool:
        return not (self.slices or self.holdings or self.holds)

    @property
    def sole_node(self) -> str | None:
        """The one node that reaches it. Empty if none does, and None if several may."""
        if len(self.reaches) > 1:
            return None
        return next((reach.node_name or None for reach in self.reaches), "")

    def read_slices(self) -> None:
        newest = max((each.spec.pool.generation for each in self.slices.values()), default=0)
        current = [each for _, each in sorted(self.slices.items()) if each.spec.pool.generation == newest]
        self.devices = {device.name: device for each in current for device in each.devices}
        self.counters = {key: size for each in current for key, size in each.counters.items()}
        self.contention = Counter(key for device in self.devices.values() for key in device.draws)
        self.reaches = {reach for each in current for reach in each.reaches}
        if any(each.spec.pool.resource_slice_count != len(current) for each in current):
            self.flaw = "its slices are not as many as its resourceSliceCount"
        elif len(self.devices) < sum(len(each.devices) for each in current):
            self.flaw = "it repeats the name of a device"
        elif len(self.counters) < sum(len(each.counters) for each in current):
            self.flaw = "it repeats the name of a counter"
        elif any(key not in self.counters for device in self.devices.values() for key in device.draws):
            self.flaw = "a device consumes a counter that it does not have"
        else:
            self.flaw = ""

    def count(self, holding: Holding, sign: int, level: int | None = None) -> bool:
        """With a `level`, for a pod that only has room held. Says whether any load has changed."""
        if level is not None:
            is_news = _tally(self.holds, (holding, level), sign)
        elif is_news := _tally(self.holdings, holding, sign):
            _add(self._load, holding.amounts, sign)
        self.version += is_news
        return is_news

    def load(self, level: int, own: Collection[str] = (), also: Holding | None = None) -> Load:
        """A copy, as a pod sees it that has these claims and respects the holds from this level up."""
        load = self._load.copy()
        if also is not None and also not in self.holdings:
            _add(load, also.amounts, 1)
        if self.holds:
            for holding in {held for held, its in self.holds if its >= level and held.claim not in own}:
                if holding not in self.holdings:
                    _add(load, holding.amounts, 1)
        for device in self.devices.values() if self.counters else ():
            if device.name in load:
                _add(load, ((counter_key(key), amount) for key, amount in device.draws.items()), 1)
        return load

    def is_overdrawn(self, holding: Holding, level: int) -> bool:
        """Whether, with this holding, more would be given of one of its devices than there is."""
        load = self.load(level, (holding.claim,), holding)
        limits: Load = {}
        for device in (self.devices.get(key) for key, _ in holding.amounts if isinstance(key, str)):
            if device is not None and not self.flaw:
                limits |= {
                    capacity_key(device.name, name): each.size for name, each in device.capacity.items()
                }
                limits |= {counter_key(key): self.counters[key] for key in device.draws}
                if whole_key(device.name) in load:
                    limits[device.name] = 1
        return any(load.get(key, 0) > limit for key, limit in limits.items())


def _tally(counts: dict[KeyT, int], key: KeyT, sign: int) -> bool:
    """Says whether the key came or went."""
    counts[key] = count = counts.get(key, 0) + sign
    if not count:
        del counts[key]
    return count == max(sign, 0)


def _add(load: Load, amounts: Iterable[tuple[Hashable, int]], sign: int) -> None:
    for key, amount in amounts:
        _tally(load, key, sign * amount)
