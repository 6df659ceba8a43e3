"""The most that one pod may name. An API server sets no limits, and each item is checked on every node."""

from roadstead.model.quantity import GPU, Amounts
from roadstead_schemas.pods import PodSpec

MAX_GPUS = 4096

_MAX_RESOURCES = 128
_MAX_TOLERATIONS = 256
_MAX_NODE_TERMS = 4096
_MAX_LABEL_REQUIREMENTS = 512
_MAX_POD_TERMS = 128


def excess(spec: PodSpec, requests: Amounts) -> str:
    """The first limit that the pod is over, in words, or the empty string."""
    nodes, pods = spec.affinity.node_affinity, (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)
    node_terms = [preferred.preference for preferred in nodes.preferred]
    node_terms += nodes.required.node_selector_terms if nodes.required else ()
    label_requirements = len(spec.node_selector) + sum(len(term.match_expressions) for term in node_terms)
    pod_terms = sum(len(side.required) + len(side.preferred) for side in pods)
    for count, limit, items in (
        (len(requests), _MAX_RESOURCES, "resources"),
        (requests.get(GPU, 0), MAX_GPUS, GPU),
        (len(spec.tolerations), _MAX_TOLERATIONS, "tolerations"),
        (sum(len(term.match_fields) or 1 for term in node_terms), _MAX_NODE_TERMS, "node affinity terms"),
        (label_requirements, _MAX_LABEL_REQUIREMENTS, "requirements on node labels"),
        (pod_terms, _MAX_POD_TERMS, "pod affinity terms"),
        (len(spec.topology_spread_constraints), _MAX_POD_TERMS, "topology spread constraints"),
    ):
        if count > limit:
            return f"pod asks for {count:,} {items}, over the limit of {limit:,}"
    return ""


def may_exceed(spec: PodSpec, requests: Amounts) -> bool:
    """For a pod with no selector, affinity or spread: a quick test that spares most pods `excess`."""
    return len(requests) + len(spec.tolerations) > _MAX_RESOURCES or requests.get(GPU, 0) > MAX_GPUS
