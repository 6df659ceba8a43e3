"""Says which domain comes nearest to holding pods that none can hold."""

from collections.abc import Callable

from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.placement.domain_search import Shortage
from roadstead.placement.node_counts import PodKind
from roadstead.placement.placer import Placer
from roadstead.topology.demands import Run, Scope
from roadstead.topology.domains import domains_of
from roadstead.topology.fitting import Capacity


def nearest(cluster: Cluster, placer_for: Callable[[Pod], Placer], shortage: Shortage) -> str:
    """As in "needs 16 nodes in one rack; r7 has 14". It is empty if topology is not what they lack."""
    part, fits = shortage
    leader = ""
    if isinstance(part, Scope) and part.is_led:
        part, leader = part.parts[1], " and their leader"
    rule, count = part.rule, len(part.places if isinstance(part, Run) else part.pods)
    if rule is None or (rule.widest is None and not rule.slices):
        return ""
    domains, noun = domains_of(cluster, rule.layout), rule.layout.noun
    if not len(domains.rows):
        return f"needs nodes with {_what_makes(rule.layout.levels, rule.layout.hypernodes)}; there are none"
    sample = part.sample if isinstance(part, Run) else part.pods[0]
    are_whole = not leader and all(pod.requests == sample.requests for pod in part.pods)
    by_node = are_whole and _takes_a_node(cluster, PodKind.of(placer_for(sample), sample))
    wanted = f"{count} node{'s' * (count > 1)}" if by_node else f"room for {count} pod{'s' * (count > 1)}"
    is_pinned = bool(part.pin if isinstance(part, Run) else part.rows)
    where = ""
    if rule.widest is not None:
        where = f" in the {noun(rule.widest)} of its peers" if is_pinned else f" in one {noun(rule.widest)}"
    where += "".join(f", in slices of {size} to a {noun(level)}" for level, size in rule.slices)
    capacity = Capacity(domains, rule, fits)
    most = capacity.largest()
    who = "the cluster"
    if rule.widest is not None:
        best = int(capacity.most(rule.widest).argmax())
        pin = part.pin if isinstance(part, Run) else part.pin(domains, rule.widest)
        who = domains.name(rule.widest, min(pin.domains) if pin and not most else best)
    has = f"{who} has {most}" if by_node else f"{who} has room for {most}"
    return f"needs {wanted}{leader}{where}; {has}" + ", but not for all together" * (most >= count)


def _takes_a_node(cluster: Cluster, kind: PodKind) -> bool:
    """Whether no node, even empty, could take two."""
    roomy = kind.placer.allowed(kind.static)
    for resource, amount in kind.demand:
        roomy &= cluster.table.everything.allocatable(resource) >= 2 * amount
    return kind.per_node == 1 or not roomy.any()


def _what_makes(levels: tuple[str, ...], hypernodes: int | None) -> str:
    return (
        "a HyperNode" if hypernodes is not None else f"the label{'s' * (len(levels) > 1)} {', '.join(levels)}"
    )
