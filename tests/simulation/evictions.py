"""What must hold of the evictions that are made for a waiting pod or workload, under any policy."""

from collections import Counter, defaultdict

from roadstead.preemption.ledger import MAX_VAIN_ROUNDS

_CLAIMS = ("Bind", "Nominate", "Admit")


def no_eviction_loop(history):
    """A round ends when its beneficiary is next decided about. The count starts again once it is bound."""
    rounds, owners, previous = Counter(), _owners(history), None
    for decision in history:
        if _is_for_a_waiter(decision) and decision["reason"] != "Migrated":
            rounds[decision["for"]] += previous != (previous := (decision["for"], decision["at"]))
            assert rounds[decision["for"]] <= 2 * MAX_VAIN_ROUNDS, f"{decision} is one of a loop"
        elif decision["type"] == "Bind":
            del rounds[decision["pod"]], rounds[owners.get(decision["pod"])]


def preemptors_evicted_at_once(history):
    """Bound and evicted in one instant by their queues' policies, for one that had been refused before."""
    refused, preemptors, bound, owners = {}, set(), {}, _owners(history)
    for decision in history:
        instant = decision["epoch"], decision["at"]
        if decision["type"] == "Bind" and "repeats" not in decision:
            if owners.get(decision["pod"], decision["pod"]) in preemptors:
                bound[decision["pod"]] = instant, decision["seq"]
        elif _is_for_a_waiter(decision):
            preemptors.add(decision["for"])
            when, seq = bound.get(decision["pod"], (None, 0))
            if (
                when == instant
                and decision["reason"].startswith("In")
                and refused.get(decision["for"], seq) < seq
            ):
                yield decision
        elif decision.get("short") in ("quota", "nodes"):
            refused.setdefault(decision["workload"], decision["seq"])


def fates_of_beneficiaries(world, history):
    """Each runs after its last eviction, unless something else changed. Counts which of those it was."""
    owners, fates = _owners(history), Counter()
    evictions = defaultdict(list)
    for decision in filter(_is_for_a_waiter, history):
        evictions[decision["for"]].append(decision)
    for name, made in evictions.items():
        last = made[-1]
        since = history[last["seq"] :]
        if any(one["type"] == "Bind" and name in (one["pod"], owners.get(one["pod"])) for one in since):
            fates["runs"] += 1
        else:
            change = _change_for(world, name, made, history, owners)
            assert change, f"{name} never ran, though nothing changed after {last}"
            fates[change] += 1
    return fates


def _change_for(world, name, evictions, history, owners):
    last = evictions[-1]
    own = [
        one for one in history if name in (one.get("workload"), one.get("pod"), owners.get(one.get("pod")))
    ]
    uids = {one["uid"] for one in own if "pod" in one}
    if not own or any(one.get("kind", "Pod") == "Pod" for one in own[-1:]):
        pod = world.get("Pod", name)
        if not any(one.get("workload") == name and one["kind"] != "Pod" for one in own) and (
            pod is None or uids - {pod["metadata"]["uid"]} or "nodeName" in pod["spec"]
        ):
            return "it was deleted"
    rooms = [room for one in own for room in (one, *one.get("held", ()))]
    nodes = {room["node"] for room in (*evictions, *rooms) if room.get("node")}
    if any(node in world.cordoned or not world.get("Node", node) for node in nodes):
        return "its node was deleted or cordoned"
    if any((one["epoch"], one["seq"]) in world.refused for one in evictions):
        return "an eviction was refused"
    if any(one["type"] == "Synced" for one in history[last["seq"] :]):
        return "a relist showed another cluster"
    if any(one.get("cause") == "Displaced" for one in own if one["seq"] > last["seq"]):
        return "a better claim displaced it"
    waited = {one.get("workload") or one.get("pod") for one in history[: last["seq"]]} - {None}
    priority = max(_priority(world, one["pod"]) for one in own if "pod" in one) if uids else 0
    for one in history[last["seq"] :]:
        rival = one.get("workload") or one.get("pod")
        is_new = rival not in waited and owners.get(rival) not in waited
        if is_new and (one["type"] == "Admit" or (one["type"] in _CLAIMS and one["node"] in nodes)):
            return "a later arrival went first"
        if one["type"] == "Nominate" and one["node"] in nodes and _priority(world, one["pod"]) > priority:
            return "a higher priority took its node"
        is_held = any(room["node"] in nodes for room in one.get("held", ()))
        if is_held and any(_priority(world, key) > priority for key in one.get("pods", ())):
            return "a higher priority took its node"
    return None


def _priority(world, key):
    pod = world.pods_ever[key]
    return world.gang_priorities.get(
        pod["metadata"].get("labels", {}).get("app"), pod["spec"].get("priority", 0)
    )


def _is_for_a_waiter(decision):
    """Not for a migration job, whose name has no namespace."""
    return decision["type"] == "Evict" and "/" in (decision.get("for") or "") and "repeats" not in decision


def _owners(history):
    named = (one for one in history if "pods" in one and one["kind"] != "Pod")
    owners = {pod: one["workload"] for one in named for pod in one["pods"]}
    jobs = {one["workload"] for one in history if one.get("kind") in ("Job", "JobSet")}
    pods = (one["pod"] for one in history if "pod" in one)
    return owners | {pod: pod.rpartition("-")[0] for pod in pods if pod.rpartition("-")[0] in jobs}
