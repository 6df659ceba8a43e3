"""Which selector, taint, holder or constraint rules out which of a node's devices."""

from collections.abc import Iterator

from msgspec.structs import replace

from roadstead.explain.words import listed
from roadstead.model.pod import Pod
from roadstead.placement.plugins.devices.offers import Misfit, Offer
from roadstead.placement.plugins.devices.plugin import DynamicResources
from roadstead.placement.plugins.devices.requests import Request, Wish, wish_of
from roadstead.placement.plugins.devices.search import TOO_LONG, Need, Search
from roadstead.plugins import Node, UnschedulableError
from roadstead_schemas.devices import DeviceConstraint

_MAX_REQUESTS = 8


def device_details(plugin: DynamicResources, pod: Pod, node: Node) -> Iterator[str]:
    try:
        ask = plugin.prepare(pod)
    except UnschedulableError:
        return
    if ask is None:
        return
    if not isinstance(outcome := plugin.asks.outcome(ask, node), str):
        for claim in plugin.asks.claims_of(pod):
            if results := claim.allocation and claim.allocation.devices.results:
                given = listed([f"{each.pool}/{each.device}" for each in results])
                yield f"claim {claim.name} has been given {given}"
        return
    offer, need = plugin.asks.inventory.offer(node), plugin.asks.need_on(ask, node)
    yield from (f"pool {'/'.join(pool.key)} is not used, as {pool.flaw}" for pool in offer.flawed)
    search = Search(offer, need)
    unmet = [each for wish in need.wishes for each in wish.requests if not any(map(search.has_count, each))]
    for request in [request for alternatives in unmet for request in alternatives][:_MAX_REQUESTS]:
        yield from _about_request(search, offer, request)
    if unmet and (holders := plugin.holders(ask, node)):
        yield f"devices are held by {listed([each.key for each in holders])}"
    if not unmet and outcome != TOO_LONG:
        yield from _about_constraints(offer, need)


def _about_request(search: Search, offer: Offer, request: Request) -> Iterator[str]:
    by_cause: dict[str, list[str]] = {}
    strangers = 0
    for pool, device in offer.devices:
        judged = offer.judge(request, pool, device)
        if isinstance(judged, Misfit) and not judged.is_of_class and not judged.alarm:
            strangers += 1
        else:
            cause = judged.why if isinstance(judged, Misfit) else search.obstacle(judged)
            by_cause.setdefault(cause, []).append(device.name)
    wanted, class_name = "all" if request.takes_all else request.spec.count, request.spec.device_class_name
    if strangers == len(offer.devices):
        yield f"request {request.name}: no device of class {class_name}"
        return
    yield f"request {request.name}: {wanted} of class {class_name} wanted, {len(by_cause.pop('', ()))} free"
    yield from (f"{listed(names)}: {cause}" for cause, names in by_cause.items())


def _about_constraints(offer: Offer, need: Need) -> Iterator[str]:
    """Each request could be served alone."""
    rules = [(index, rule) for index, wish in enumerate(need.wishes) for rule in wish.constraints]
    culprits = [
        (index, rule) for index, rule in rules[:_MAX_REQUESTS] if _fits_without(offer, need, [(index, rule)])
    ]
    if not culprits and rules and _fits_without(offer, need, rules):
        culprits = rules[:_MAX_REQUESTS]
    if not culprits:
        yield "its requests together need more devices, counters or capacity than are free"
    for index, rule in culprits:
        search, by_value = Search(offer, need), dict[str, dict[str, None]]()
        name = rule.match_attribute or rule.distinct_attribute
        for request in need.wishes[index].alternatives:
            for candidate in search.open_to(request) if request.is_among(rule.requests) else ():
                value = candidate.device.attributes.get(candidate.device.qualified(name))
                text = value.decode() if isinstance(value, bytes) else "none" if value is None else str(value)
                by_value.setdefault(text, {})[candidate.device.name] = None
        kind = "matchAttribute" if rule.match_attribute else "distinctAttribute"
        yield f"no free devices meet {kind} {name}"
        yield from (
            f"{listed(list(names))}: has {text}" for text, names in list(by_value.items())[:_MAX_REQUESTS]
        )


def _fits_without(offer: Offer, need: Need, dropped: list[tuple[int, DeviceConstraint]]) -> bool:
    def loosened(index: int, wish: Wish) -> Wish:
        kept = tuple(rule for rule in wish.constraints if (index, rule) not in dropped)
        return wish_of(replace(wish.spec, devices=replace(wish.spec.devices, constraints=kept)))

    wishes = tuple(loosened(index, wish) for index, wish in enumerate(need.wishes))
    return not isinstance(Search(offer, need._replace(wishes=wishes)).run(), str)
