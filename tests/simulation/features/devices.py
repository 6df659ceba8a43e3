"""Resource claims on whole cards, their halves and shares of a link, with a count of its own."""

import asyncio
from collections import Counter

from tests.simulation.feature import BreakOffError, Feature, RefusalError
from tests.support import devices
from tests.support.audit import is_simple

_LINK_SIZE, _LINK_SHARE = 10, 4
_MODELS = ("whole", "half", "link")
_SHARED = ("shared-whole", "shared-half")
_COUNTERS = {"whole": ("left", "right"), "left": ("left",), "right": ("right",)}


def _asking(model):
    share = {"capacity": {"requests": {"rate": str(_LINK_SHARE)}}} if model == "link" else {}
    return devices.asking(selectors=devices.selecting(model=model), **share)


def _counters(names):
    return {name: {"value": "1"} for name in names}


class Devices(Feature):
    share = 0.2

    def settings(self):
        """The quota feature's arithmetic knows of no devices, so they are mapped and then left out."""
        mapping = {"name": "example.com/cards", "deviceClassNames": ["gpu"]}
        return {
            "quota": {
                "resources": {"deviceClassMappings": [mapping], "excludeResourcePrefixes": ["example.com/c"]}
            }
        }

    def populate(self, world):
        world.put(devices.device_class())
        for model in _MODELS:
            world.put(devices.claim_template(model, _asking(model)))
        for name in _SHARED:
            world.put(devices.device_object("ResourceClaim", name, devices=_asking(name.partition("-")[2])))

    def shape_pod(self, world, pod):
        if (roll := self.rng.random()) < 0.45:
            pod["spec"] |= devices.claiming(self.rng.choice(_MODELS))
        elif roll < 0.6:
            pod["spec"]["resourceClaims"] = [{"name": "main", "resourceClaimName": self.rng.choice(_SHARED)}]

    def observe(self, world, change, manifest):
        if manifest["kind"] in ("Node", "Pod") and "claim controller" not in world.leaving:
            later = asyncio.get_running_loop().call_later
            world.leaving["claim controller"] = later(self.rng.uniform(0, 0.3), self._reconcile, world)

    def prepare_bind(self, world, decision):
        pod = world.get("Pod", decision["pod"])
        chosen = decision.get("resourceClaims", ())
        assert [each["name"] for each in chosen] == _claim_names(pod), decision
        for each in chosen:
            claim = world.get("ResourceClaim", f"default/{each['name']}")
            if claim is None or claim["metadata"]["uid"] != each["uid"]:
                raise RefusalError("the claim is gone")
            status = claim.get("status", {})
            if _results(status.get("allocation", each["allocation"])) != _results(each["allocation"]):
                raise RefusalError("the claim has other devices")
            assert {result["pool"] for result in _results(each["allocation"])} == {decision["node"]}, decision
            consumers = [one for one in status.get("reservedFor", ()) if one["uid"] != decision["uid"]]
            consumers.append({"resource": "pods", "name": pod["metadata"]["name"], "uid": decision["uid"]})
            world.put(claim | {"status": {"allocation": each["allocation"], "reservedFor": consumers}})
            assert _overdrawn(_use(world)) == [], decision
            if world.strikes("binding broken off", 0.05):
                raise BreakOffError
            if world.strikes("refusal", 0.1):
                raise RefusalError("the Binding was denied")

    def undo_bind(self, world, decision):
        for each in decision.get("resourceClaims", ()):
            if claim := world.get("ResourceClaim", f"default/{each['name']}"):
                _keep_consumers(world, claim, lambda one: one["uid"] != decision["uid"])

    def carry_out(self, world, decision):
        claim = decision["type"] == "Deallocate" and world.get("ResourceClaim", decision["claim"])
        if claim and claim["metadata"]["resourceVersion"] == decision["claimVersion"]:
            assert not any("nodeName" in pod["spec"] for pod in _users(world, claim)), decision
            world.put(claim | {"status": {}})

    def check(self, run):
        world, use = run.world, _use(run.world)
        for claim in world.all("ResourceClaim"):
            status, users = claim.get("status", {}), _users(world, claim)
            reserved = {one["uid"] for one in status.get("reservedFor", ())}
            assert {pod["metadata"]["uid"] for pod in users if "nodeName" in pod["spec"]} <= reserved
            # Only a pod whose binding broke off, and that may yet run there, keeps devices while it waits.
            assert "allocation" not in status or reserved & {pod["metadata"]["uid"] for pod in users}, claim
        for pod in world.all("Pod"):
            if "nodeName" not in pod["spec"] and _claim_names(pod):
                self._check_waits_with_cause(world, pod, use)

    def _check_waits_with_cause(self, world, pod, use):
        if not is_simple(pod | {"spec": pod["spec"] | {"resourceClaims": ()}}):
            return
        claim = world.get("ResourceClaim", f"default/{_claim_names(pod)[0]}")
        given = _results(claim.get("status", {}).get("allocation"))
        [selector] = claim["spec"]["devices"]["requests"][0]["exactly"]["selectors"]
        audited = world.audit.pods[f"default/{pod['metadata']['name']}"]
        for node in (name for name in world.audit.nodes if not world.audit.objection(audited, name)):
            offered = world.get("ResourceSlice", node)["spec"]["devices"]
            models = ((one["name"], one["attributes"]["model"]["string"]) for one in offered)
            names = [name for name, model in models if [selector] == devices.selecting(model=model)]
            free = [name for name in names if not _overdrawn(use + _draws(node, name))]
            assert not (given[0]["pool"] == node if given else free), f"{pod['metadata']['name']} fits {node}"

    def _reconcile(self, world):
        """As the claim controller, the garbage collector and each node's driver."""
        for node in world.all("Node"):
            if not world.get("ResourceSlice", name := node["metadata"]["name"]):
                world.put(self._slice(name))
        for each in world.all("ResourceSlice"):
            if not world.get("Node", each["spec"]["nodeName"]):
                world.delete(each)
        uids = {pod["metadata"]["uid"] for pod in world.all("Pod")}
        for claim in world.all("ResourceClaim"):
            _keep_consumers(world, claim, lambda one: one["uid"] in uids)
            if any(owner["uid"] not in uids for owner in claim["metadata"].get("ownerReferences", ())):
                world.delete(claim)
        for pod in world.all("Pod"):
            if pod["spec"].get("resourceClaims") and not _claim_names(pod):
                _make_claim(world, pod)
        del world.leaving["claim controller"]

    def _slice(self, node):
        cards = [f"card{index}" for index in range(self.rng.randint(1, 2))]
        offered = [
            devices.device(
                f"{card}-{part}",
                "whole" if part == "whole" else "half",
                consumesCounters=[{"counterSet": card, "counters": _counters(names)}],
            )
            for card in cards
            for part, names in _COUNTERS.items()
        ]
        size = {"rate": {"value": str(_LINK_SIZE)}}
        offered.append(devices.device("link", "link", allowMultipleAllocations=True, capacity=size))
        counters = [{"name": card, "counters": _counters(_COUNTERS["whole"])} for card in cards]
        return devices.resource_slice(node, offered, sharedCounters=counters)


def _make_claim(world, pod):
    metadata, [entry] = pod["metadata"], pod["spec"]["resourceClaims"]
    name = world.new_name(metadata["name"])
    claim = devices.device_object("ResourceClaim", name, devices=_asking(entry["resourceClaimTemplateName"]))
    owner = {"kind": "Pod", "name": metadata["name"], "uid": metadata["uid"], "controller": True}
    claim["metadata"]["ownerReferences"] = [owner]
    world.put(claim)
    made = {"resourceClaimStatuses": [{"name": entry["name"], "resourceClaimName": name}]}
    world.put(pod | {"status": pod.get("status", {}) | made})


def _keep_consumers(world, claim, stays):
    """The last to go takes the allocation with it."""
    consumers = claim.get("status", {}).get("reservedFor", [])
    if (left := list(filter(stays, consumers))) != consumers:
        world.put(claim | {"status": claim["status"] | {"reservedFor": left} if left else {}})


def _claim_names(pod):
    entries = *pod["spec"].get("resourceClaims", ()), *pod.get("status", {}).get("resourceClaimStatuses", ())
    return [each["resourceClaimName"] for each in entries if "resourceClaimName" in each]


def _users(world, claim):
    return [pod for pod in world.all("Pod") if claim["metadata"]["name"] in _claim_names(pod)]


def _results(allocation):
    return allocation["devices"]["results"] if allocation else []


def _draws(node, device):
    """In parts of a card, and of the link's capacity."""
    card, _, part = device.partition("-")
    return Counter(
        {(node, card, name): 1 for name in _COUNTERS[part]} if part else {(node, "link", ""): _LINK_SHARE}
    )


def _use(world):
    allocations = (claim.get("status", {}).get("allocation") for claim in world.all("ResourceClaim"))
    return sum(
        (_draws(one["pool"], one["device"]) for each in allocations for one in _results(each)), Counter()
    )


def _overdrawn(use):
    return [key for key, amount in use.items() if amount > (_LINK_SIZE if key[1] == "link" else 1)]
