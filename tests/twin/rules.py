"""Requests and matching, on plain manifests. Like the whole twin, it shares no code with the product."""

import math
import re
from fractions import Fraction
from functools import cache

from tests.support.random_manifests import PREFERRED, REQUIRED

FEATURES = ("RestartAllContainersOnContainerExits", "VolumeBindMountOptions")

_SUFFIXES = {
    "": 1,
    "m": Fraction(1, 1000),
    "k": 10**3,
    "M": 10**6,
    "G": 10**9,
    "Ki": 2**10,
    "Mi": 2**20,
    "Gi": 2**30,
}
_SCORED_DEFAULTS = {"cpu": "100m", "memory": "200Mi"}


def dig(value, *path, default=None):
    for key in path:
        value = (value or {}).get(key)
    return default if value is None else value


def name_of(manifest):
    return manifest["metadata"]["name"]


def labels_of(manifest):
    return manifest["metadata"].get("labels", {})


@cache
def amount(resource, text):
    number, suffix = re.fullmatch(r"([\d.]+(?:e\d+)?)(\w*)", text).groups()
    return math.ceil(Fraction(number) * _SUFFIXES[suffix] * (1000 if resource == "cpu" else 1))


def allocatable(node, resource):
    return amount(resource, node["status"]["allocatable"].get(resource, "0"))


def containers_of(pod):
    return pod["spec"]["containers"] + pod["spec"].get("initContainers", [])


def _stated(container):
    """A limit stands in for a missing request."""
    return dig(container, "resources", "limits", default={}) | dig(
        container, "resources", "requests", default={}
    )


def _of_containers(pod, resource, missing="0"):
    def ask(container):
        return amount(resource, _stated(container).get(resource, missing))

    sidecars = peak = 0
    for container in pod["spec"].get("initContainers", []):
        peak = max(peak, sidecars + ask(container))
        sidecars += ask(container) if container.get("restartPolicy") == "Always" else 0
    return max(peak, sidecars + sum(map(ask, pod["spec"]["containers"])))


def _pod_level(pod):
    stated = pod["spec"].get("resources") or {}
    limits = {name: amount(name, text) for name, text in stated.get("limits", {}).items()}
    inherited = {
        name: _of_containers(pod, name) for name in ("cpu", "memory") if limits and _is_named(pod, name)
    }
    return (
        limits | inherited | {name: amount(name, text) for name, text in stated.get("requests", {}).items()}
    )


def _is_named(pod, resource):
    return any(resource in _stated(container) for container in containers_of(pod))


def resources_of(pod):
    return {"cpu", "memory"}.union(*map(_stated, containers_of(pod)))


def request(pod, resource, missing="0"):
    own = _pod_level(pod).get(resource)
    overhead = amount(resource, dig(pod, "spec", "overhead", resource, default="0"))
    return overhead + (_of_containers(pod, resource, missing) if own is None else own)


def scored_request(pod, resource, *, placed):
    """Pod-level requests count in this score only once their pod is placed."""
    if not placed:
        pod = pod | {"spec": pod["spec"] | {"resources": None}}
    elif _pod_level(pod) and request(pod, resource):
        return request(pod, resource)
    return request(pod, resource, _SCORED_DEFAULTS[resource])


def holds(requirement, labels):
    value, values = labels.get(requirement["key"]), requirement.get("values")
    match requirement["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    return _compares(value, requirement["operator"], values[0])


def _compares(value, operator, bound):
    if operator not in ("Gt", "Lt") or not (value or "").isdigit() or not bound.isdigit():
        return False
    return int(value) > int(bound) if operator == "Gt" else int(value) < int(bound)


def requirements(selector):
    """A label selector as a list, or None if it is missing."""
    if selector is None:
        return None
    equal = [compared(key, "In", value) for key, value in selector.get("matchLabels", {}).items()]
    return equal + selector.get("matchExpressions", [])


def compared(key, operator, value):
    return {"key": key, "operator": operator, "values": [value]}


def fits(listed, labels):
    return listed is not None and all(holds(each, labels) for each in listed)


def node_term_matches(term, node):
    expressions, fields = term.get("matchExpressions", []), term.get("matchFields", [])
    name = {"metadata.name": name_of(node)}
    return bool(expressions or fields) and fits(expressions, labels_of(node)) and fits(fields, name)


def required_node_terms(pod):
    return dig(pod, "spec", "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms", default=[])


def node_affinity_holds(pod, node):
    terms = required_node_terms(pod)
    selected = pod["spec"].get("nodeSelector", {}).items() <= labels_of(node).items()
    return selected and (not terms or any(node_term_matches(term, node) for term in terms))


def tolerates(pod, taint):
    return any(
        each.get("effect") in (None, taint["effect"])
        and each.get("key") in (None, taint["key"])
        and _covers(each.get("operator"), each.get("value"), taint.get("value"))
        for each in pod["spec"].get("tolerations", [])
    )


def _covers(operator, bound, value):
    if operator in ("Gt", "Lt"):
        return _compares(value, operator, bound)
    return operator == "Exists" or bound == value


def features_of(pod):
    restarts = any("restartPolicyRules" in container for container in containers_of(pod))
    mounts = any("volumeMounts" in container for container in containers_of(pod))
    return {name for name, needed in zip(FEATURES, (restarts, mounts), strict=True) if needed}


def untolerated(pod, node, *effects):
    taints = dig(node, "spec", "taints", default=[])
    return [taint for taint in taints if taint["effect"] in effects and not tolerates(pod, taint)]


def host_ports(pod):
    ports = (port for container in pod["spec"]["containers"] for port in container.get("ports", []))
    return [(port["hostPort"], port["protocol"], port.get("hostIP", "0.0.0.0")) for port in ports]


def required_terms(pod, side):
    return dig(pod, "spec", "affinity", side, REQUIRED, default=[])


def preferred_terms(pod):
    """Each with its weight, which is negative for anti-affinity."""
    return [
        (sign * each["weight"], each["podAffinityTerm"])
        for side, sign in (("podAffinity", 1), ("podAntiAffinity", -1))
        for each in dig(pod, "spec", "affinity", side, PREFERRED, default=[])
    ]


def share_domain(key, one, other):
    return key in labels_of(one) and labels_of(one)[key] == labels_of(other).get(key)
