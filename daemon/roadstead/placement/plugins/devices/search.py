"""Allocates a pod's claims on one node: depth first, in Kubernetes' order, until the first full answer.

Counts are checked first, and again after each choice.
A device is not tried where one that nothing tells from it has just failed.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from roadstead.placement.plugins.devices.offers import Candidate, Offer
from roadstead.placement.plugins.devices.pools import Load, Pool, whole_key
from roadstead.placement.plugins.devices.requests import MAX_DEVICES, Request, Wish
from roadstead_schemas.devices import DeviceConstraint

NO_FIT = "cannot allocate all claims"
TOO_LONG = "timed out trying to allocate devices"
MAX_STEPS = 5000
MAX_POD_DEVICES = 128
_MAX_REMEMBERED = 64

# The devices of each claim, or why there are none.
Outcome = list[list[Candidate]] | str


class Need(NamedTuple):
    """All that a search depends on, besides the node."""

    wishes: tuple[Wish, ...]
    # The lowest level of held room that the pod respects.
    level: int
    # Its claims for which other pods have room held. That does not count against it.
    own: tuple[str, ...] = ()
    # Whether to try first the devices that would be left with the least.
    tight: bool = False


class _OutOfStepsError(Exception):
    pass


def allocate(offer: Offer, need: Need) -> Outcome:
    """It searches again only when one of the pools that it could draw on has changed."""
    known = offer.outcomes.get(need)
    if known is not None:
        pools, versions, outcome = known
        if versions == [pool.version for pool in pools]:
            return outcome  # type: ignore[no-any-return]
    elif len(offer.outcomes) >= _MAX_REMEMBERED:
        offer.outcomes.clear()
    search = Search(offer, need)
    found = search.run()
    offer.outcomes[need] = list(search.loads), [pool.version for pool in search.loads], found
    return found


class Search:
    def __init__(self, offer: Offer, need: Need) -> None:
        self._offer, self._need = offer, need
        # Each request's alternatives, after the position of its claim.
        self._requests = [(index, each) for index, wish in enumerate(need.wishes) for each in wish.requests]
        self.loads: dict[Pool, Load] = {}
        self.picks: list[list[Candidate]] = [[] for _ in need.wishes]
        self._open: dict[Request, list[Candidate]] = {}
        self._roles: dict[object, list[Hashable]] = {}
        self._steps = 0

    def run(self) -> Outcome:
        try:
            if self._has_enough() and self._serve(0):
                return self.picks
        except _OutOfStepsError:
            return TOO_LONG
        requests = (request for wish in self._need.wishes for request in wish.alternatives)
        alarm = next(filter(None, (self._offer.choices(request).alarm for request in requests)), "")
        return f"{NO_FIT} ({alarm})" if alarm else _list_attribute(self._need, self._open) or NO_FIT

    def obstacle(self, candidate: Candidate) -> str:
        """Why the device cannot be taken as things stand, or nothing."""
        request, pool, device, shares, counters = candidate
        if (load := self.loads.get(pool)) is None:
            load = self.loads[pool] = pool.load(self._need.level, self._need.own)
        if load.get(device.name):
            is_shared = device.spec.allow_multiple_allocations and not load.get(whole_key(device.name))
            if not (is_shared or request.spec.admin_access):
                return "is in use"
        elif counters and any(load.get(key, 0) + amount > most for key, amount, most in counters):
            return "needs counters that other devices have consumed"
        if shares and any(load.get(key, 0) + amount > most for key, amount, most in shares):
            return "has too little capacity left"
        return ""

    def open_to(self, request: Request) -> list[Candidate]:
        """Those that it could have if it were alone."""
        if (found := self._open.get(request)) is None:
            choices = self._offer.choices(request)
            found = [each for each in choices.candidates if not self.obstacle(each)]
            if request.takes_all and not (choices.is_all and len(found) == len(choices.candidates)):
                found = []
            if self._need.tight:
                found.sort(key=lambda each: (self.leftover(each), _contention(each)))
            self._open[request] = found
        return found

    def has_count(self, request: Request) -> bool:
        return len(self.open_to(request)) >= self._count(request)

    def leftover(self, candidate: Candidate) -> float:
        """The part of the device, or of the counters that it draws on, that would be left free."""
        load, draws = self.loads[candidate.pool], candidate.shares or candidate.counters
        left = [1 - (load.get(key, 0) + amount) / most for key, amount, most in draws if most]
        return sum(left) / len(left) if left else 0

    def _has_enough(self) -> bool:
        """Each request needs its count, and together they need as many devices as cannot be shared."""
        wanted, devices = 0, set()
        for _, alternatives in self._requests:
            possible = [each for each in alternatives if self.has_count(each)]
            if not possible:
                return False
            if len(self._requests) > 1:
                candidates = [each for request in possible for each in self._open[request]]
                if not any(_is_reusable(each) for each in candidates):
                    wanted += min(map(self._count, possible))
                    devices |= {each.device for each in candidates}
        return wanted <= len(devices)

    def _count(self, request: Request) -> int:
        return max(len(self._open[request]), 1) if request.takes_all else request.spec.count

    def _serve(self, position: int) -> bool:
        """The requests from this one on."""
        if position == len(self._requests):
            return True
        claim, alternatives = self._requests[position]
        room = min(MAX_DEVICES - len(self.picks[claim]), MAX_POD_DEVICES - sum(map(len, self.picks)))
        for request in alternatives:
            count = self._count(request)
            if count <= room and self._pick(position, self._open[request], 0, count):
                return True
        return False

    def _pick(self, position: int, candidates: list[Candidate], start: int, count: int) -> bool:
        if not count:
            return self._serve(position + 1)
        claim, failed = self._requests[position][0], set[Hashable]()
        picks, constraints = self.picks[claim], self._need.wishes[claim].constraints
        for index in range(start, len(candidates) - count + 1):
            candidate = candidates[index]
            self._steps += 1
            if self._steps > MAX_STEPS:
                raise _OutOfStepsError
            if self.obstacle(candidate) or not all(keeps(each, candidate, picks) for each in constraints):
                continue
            if failed and self._likeness(candidate) in failed:
                continue
            self._take(candidate, 1)
            picks.append(candidate)
            if self._leaves_enough(position) and self._pick(position, candidates, index + 1, count - 1):
                return True
            picks.pop()
            self._take(candidate, -1)
            failed.add(self._likeness(candidate))
        return False

    def _leaves_enough(self, position: int) -> bool:
        """For each later request by itself. That is looked at only once the search has had to go back."""
        return not self._roles or all(
            any(map(self._can_have, alternatives)) for _, alternatives in self._requests[position + 1 :]
        )

    def _can_have(self, request: Request) -> bool:
        free = (each for each in self._open[request] if not self.obstacle(each))
        return next(islice(free, self._count(request) - 1, None), None) is not None

    def _take(self, candidate: Candidate, sign: int) -> None:
        load, name = self.loads[candidate.pool], candidate.device.name
        load[name] = holders = load.get(name, 0) + sign
        draws = candidate.shares + candidate.counters if holders == max(sign, 0) else candidate.shares
        for key, amount, _ in draws:
            load[key] = load.get(key, 0) + sign * amount

    def _likeness(self, candidate: Candidate) -> Hashable:
        """Two devices with the same could change places in any answer."""
        if not self._roles:
            for request, candidates in self._open.items():
                for each in candidates:
                    self._roles.setdefault(each.device, []).append(
                        (request, *(one[1:] for one in each.shares))
                    )
        _, pool, device, shares, counters = candidate
        load = self.loads[pool]
        values = [value_of(each, candidate) for wish in self._need.wishes for each in wish.constraints]
        taken = [
            load.get(key, 0) for key in (device.name, whole_key(device.name), *(one[0] for one in shares))
        ]
        sharing = device.spec.allow_multiple_allocations
        return tuple(self._roles[device]), counters and (pool, counters), sharing, *values, *taken


def value_of(constraint: DeviceConstraint, candidate: Candidate) -> Hashable:
    """With its type, since to Python 1 is True. None if the device lacks it."""
    device = candidate.device
    value = device.attributes.get(
        device.qualified(constraint.match_attribute or constraint.distinct_attribute)
    )
    return None if value is None else (type(value).__name__, value)


def keeps(constraint: DeviceConstraint, candidate: Candidate, picks: Sequence[Candidate]) -> bool:
    if not candidate.request.is_among(constraint.requests):
        return True
    if (value := value_of(constraint, candidate)) is None:
        return False
    others: Iterator[Hashable] = (
        value_of(constraint, pick) for pick in picks if pick.request.is_among(constraint.requests)
    )
    return next(others, value) == value if constraint.match_attribute else value not in others


def _contention(candidate: Candidate) -> int:
    """Of two parts that leave as much, the one that overlaps fewer others is taken first."""
    return sum(candidate.pool.contention[key] for key in candidate.device.draws)


def _is_reusable(candidate: Candidate) -> bool:
    return candidate.request.spec.admin_access or candidate.device.spec.allow_multiple_allocations


def _list_attribute(need: Need, open_to: dict[Request, list[Candidate]]) -> str:
    names = [
        each.match_attribute or each.distinct_attribute for one in need.wishes for each in one.constraints
    ]
    for name in names:
        if any(each.device.attributes.get(name, 0) is None for some in open_to.values() for each in some):
            return f"{NO_FIT} ({name} is a list attribute, and those are not supported)"
    return ""
