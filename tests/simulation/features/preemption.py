"""Priorities, with victims that are replaced. That a run comes to rest shows that evictions stop."""

from collections import defaultdict
from datetime import datetime, timedelta

from tests.simulation.feature import Feature
from tests.simulation.invariants import histories

_REFUSAL_DELAY = timedelta(seconds=3)


class Preemption(Feature):
    def settings(self):
        return {"preemption": {"refusalRetrySeconds": 5}}

    def shape_pod(self, world, pod):
        pod["spec"]["priority"] = self.rng.choice([0, 0, 10, 100])
        if self.rng.random() < 0.5:
            pod["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "app", "controller": True}]

    def check(self, run):
        for history in histories(run):
            _no_second_round_without_cause(run.world, history)
        waiting = [pod for pod in run.world.all("Pod") if not pod["spec"].get("nodeName")]
        if set(run.features) <= {"preemption", "selection", "bad_events"}:
            for pod in waiting:
                _cannot_preempt(run.world, pod)


def _no_second_round_without_cause(world, history):
    """A restart is no cause: a preemptor evicts again only if its first plan was spoiled."""
    rounds, uids = defaultdict(list), {}
    for index, decision in enumerate(history):
        if "pod" in decision:
            uids[decision["pod"]] = decision["uid"]
        if decision["type"] == "Admit":
            rounds.pop((decision["workload"], None), None)
        if decision["type"] != "Evict" or decision["reason"] != "Preempted" or "repeats" in decision:
            continue
        # With none, it is the rest of a gang's eviction, issued again.
        if (preemptor := decision["for"]) is None:
            continue
        earlier = rounds[preemptor, uids.get(preemptor)]
        if earlier and earlier[-1] != index - 1:
            start = max(each for each in earlier if each - 1 not in earlier)
            # The first victim may be a gang's pod on another node than the preemptor's.
            first, since = history[start], history[start:index]
            pods, nodes = _plan_of(preemptor, history[:start])
            since += _just_evicted(history[:start], first)
            moves = _live_moves(history[:start])
            # A plan for other pods, or for placeholders, does not bind those that come.
            has_changed = _plan_of(preemptor, history[:index])[0] != pods
            is_displaced = any(
                one.get("cause") == "Displaced" and one["workload"] == preemptor for one in since
            )
            # A Bind ends its plan, and a refusal of that begins another.
            was_refused = any(
                one["type"] == "Bind"
                and one["pod"] == preemptor
                and (one["epoch"], one["seq"]) in world.refused
                for one in since
            )
            assert (
                has_changed
                or was_refused
                or is_displaced
                or _has_lost_a_shared_claim(history[:start], since, pods, nodes)
                or any(
                    _is_spoiled(world, node, preemptor, pods, since, moves)
                    for node in nodes or [first["node"]]
                )
            ), f"{decision} after {first}"
        earlier.append(index)


def _plan_of(preemptor, history):
    """Its pods, and the nodes that they are nominated to."""
    own = (one["pods"] for one in reversed(history) if one.get("workload") == preemptor and "pods" in one)
    pods = {preemptor, *next(own, ())}
    nodes = {one["pod"]: one["node"] for one in history if one["type"] == "Nominate" and one["pod"] in pods}
    return pods, set(nodes.values()) - {None}


def _is_spoiled(world, node, preemptor, pods, since, moves):
    return (
        not world.get("Node", node)
        or node in world.cordoned
        or any(
            (each["epoch"], each["seq"]) in world.refused
            or (each["type"] in ("Bind", "Nominate") and each["pod"] not in pods)
            for each in since
            if each.get("node") == node
        )
        or any(
            room["node"] == node
            for each in since
            if each.get("workload", preemptor) != preemptor
            for room in each.get("held", ())
        )
        or any(
            # A pod that was to be moved away stays after all.
            each.get("from") == node and each["phase"] in ("Aborted", "Failed") and each["job"] in moves
            for each in since
        )
    )


def _has_lost_a_shared_claim(before, since, pods, nodes):
    """A nomination holds devices, but another user of its ResourceClaim may have that allocated elsewhere."""
    own = [one for one in before if one["type"] == "Nominate" and one["pod"] in pods]
    uids = {claim["uid"] for one in own for claim in one.get("resourceClaims", ())}
    elsewhere = [one for one in since if one["type"] == "Bind" and one["node"] not in nodes]
    return any(claim["uid"] in uids for one in elsewhere for claim in one.get("resourceClaims", ()))


def _just_evicted(history, first):
    """A plan may have counted on these pods' leaving, while a refusal was on its way."""
    earliest = datetime.fromisoformat(first["at"]) - _REFUSAL_DELAY
    return [
        one for one in history if one["type"] == "Evict" and datetime.fromisoformat(one["at"]) >= earliest
    ]


def _live_moves(history):
    phases = {one["job"]: one["phase"] for one in history if one["type"] == "Migration"}
    return {job for job, phase in phases.items() if phase in ("Pending", "Running")}


def _cannot_preempt(world, pod):
    audit = world.audit
    audited = audit.pods[f"default/{pod['metadata']['name']}"]
    for node in audit.nodes:
        lower = [
            other.requests
            for other in audit.pods.values()
            if other.node == node and other.manifest["spec"]["priority"] < pod["spec"]["priority"]
        ]
        for requests in lower:
            audit.used[node].subtract(requests)
        assert audit.objection(audited, node), f"{pod['metadata']['name']} waits but could preempt on {node}"
        for requests in lower:
            audit.used[node].update(requests)
