"""The default profile, slowly and obviously: loops over manifests, with nothing kept between calls."""

import math
from collections import Counter
from dataclasses import dataclass, replace

from tests.support.random_manifests import HOST, PREFERRED, REQUIRED, ZONE, key_of
from tests.twin import gpus, rules, volumes
from tests.twin.rules import allocatable, dig, fits, labels_of, name_of, request, share_domain

SKEWED = "node(s) didn't match pod topology spread constraints"
CLOSED = "node(s) ran a pod that could not be read"
UNDECLARED = "node(s) didn't match Pod's required features"
NOT_ADDED = "node(s) didn't match scheduler-enforced node affinity"

_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
_SYSTEM_SPREAD = [
    {"topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": "ScheduleAnyway"}
    for key, skew in ((HOST, 3), (ZONE, 5))
]


@dataclass
class Twin:
    nodes: list
    # Pairs of a pod, with the "devices" and "promises" that it was given, and its node.
    placed: list
    # The same, but the node may be None: it is gone, and the volumes are still held.
    nominated: list
    # All other objects, by kind and key.
    others: dict
    # In place of the system's default spread constraints.
    listed_spread: list | None
    # The names of the nodes that run a pod which could not be read.
    closed: set
    kept_promises: dict
    # The profile's addedAffinity.
    added: dict

    def feasible(self, pod):
        return [node for node in self.nodes if not self.reasons(pod, node)]

    def message(self, pod):
        if not self.nodes:
            return "no nodes available to schedule pods"
        counts = Counter(reason for node in self.nodes for reason in self.reasons(pod, node))
        items = sorted(f"{count} {reason}" for reason, count in counts.items())
        if refusal := self._refusal(pod):
            items = [refusal]
        return f"0/{len(self.nodes)} nodes are available: {', '.join(items)}."

    def scores(self, pod):
        feasible = self.feasible(pod)
        plugins = {
            "TaintToleration": (3, self._taint_scores),
            "NodeAffinity": (2, self._node_affinity_scores),
            "NodeResourcesFit": (1, self._room_scores),
            "NodeResourcesBalancedAllocation": (1, self._balance_scores),
            "ImageLocality": (1, self._image_scores),
            "PodTopologySpread": (2, self._spread_scores),
            "InterPodAffinity": (2, self._pod_affinity_scores),
        }
        table = {name_of(node): {} for node in feasible}
        for name, (weight, scorer) in plugins.items() if feasible else ():
            for by_plugin, score in zip(table.values(), scorer(pod, feasible), strict=True):
                by_plugin[name] = weight * score
        return table

    def devices(self, pod, node):
        """None if they cannot be had."""
        coming = [other for other, home in self._respected_by(pod) if home is node]
        return gpus.choice(pod, node, self._pods_on(node), coming)

    def promises(self, pod, node):
        return self._storage(pod).choices(pod, node)

    # Filters

    def reasons(self, pod, node):
        """Those of the first filter that fails, with the pods nominated to the node or else without them."""
        if refusal := self._refusal(pod):
            return [refusal]
        # Their devices and promises are counted where those are judged.
        bare = {"devices": (), "promises": {}}
        coming = [(other | bare, home) for other, home in self._respected_by(pod) if home is node]
        with_them = coming and replace(self, placed=self.placed + coming)._first_failure(pod, node)
        return with_them or self._first_failure(pod, node)

    def local_reasons(self, pod, node):
        """Those of the filters that read nothing but the node and its pods."""
        checks = (self._node_reasons, self._port_reasons, self._room_reasons, self._gpu_reasons)
        return next(filter(None, (check(pod, node) for check in checks)), [])

    def _refusal(self, pod):
        """A reason that holds for every node."""
        spec = pod["spec"]
        if "priority" not in spec and "priorityClassName" in spec:
            return f"PriorityClass {spec['priorityClassName']!r} not found"
        if "runtimeClassName" in spec and ("RuntimeClass", spec["runtimeClassName"]) not in self.others:
            return f"RuntimeClass {spec['runtimeClassName']!r} not found"
        if refusal := spec.get("volumes") and self._storage(pod).refusal(pod):
            return refusal
        return 'resourceclaim "device" not found' if "resourceClaims" in spec else None

    def _first_failure(self, pod, node):
        for check in (
            self.local_reasons,
            self._volume_reasons,
            self._spread_reasons,
            self._pod_affinity_reasons,
            self._feature_reasons,
        ):
            if reasons := check(pod, node):
                return reasons
        return []

    def _node_reasons(self, pod, node):
        terms = rules.required_node_terms(pod)
        named = [[each for each in term.get("matchFields", []) if each["operator"] == "In"] for term in terms]
        name = {"metadata.name": name_of(node)}
        if terms and all(named) and not any(fits(fields, name) for fields in named):
            return ["node(s) didn't satisfy plugin(s) [NodeAffinity]"]
        if dig(node, "spec", "unschedulable") and not rules.tolerates(pod, _CORDON):
            return ["node(s) were unschedulable"]
        if name_of(node) in self.closed:
            return [CLOSED]
        if rules.untolerated(pod, node, "NoSchedule", "NoExecute"):
            return ["node(s) had untolerated taint(s)"]
        added_terms = dig(self.added, REQUIRED, "nodeSelectorTerms")
        if added_terms and not any(rules.node_term_matches(term, node) for term in added_terms):
            return [NOT_ADDED]
        if not rules.node_affinity_holds(pod, node):
            return ["node(s) didn't match Pod's node affinity/selector"]
        return []

    def _feature_reasons(self, pod, node):
        declared = set(dig(node, "status", "declaredFeatures", default=[]))
        return [] if rules.features_of(pod) <= declared else [UNDECLARED]

    def _port_reasons(self, pod, node):
        clashes = any(
            wanted[:2] == taken[:2] and (wanted[2] == taken[2] or "0.0.0.0" in (wanted[2], taken[2]))
            for wanted in rules.host_ports(pod)
            for other in self._pods_on(node)
            for taken in rules.host_ports(other)
        )
        return ["node(s) didn't have free ports for the requested pod ports"] if clashes else []

    def _room_reasons(self, pod, node):
        reasons = ["Too many pods"] if len(self._pods_on(node)) >= allocatable(node, "pods") else []
        for resource in rules.resources_of(pod):
            asked = request(pod, resource)
            if asked and asked > allocatable(node, resource) - self._used(node, resource):
                reasons.append(f"Insufficient {resource}")
        return reasons

    def _gpu_reasons(self, pod, node):
        if gpus.memory_of(pod) > gpus.device_memory(node):
            return [gpus.TOO_SMALL]
        is_short = gpus.device_count(pod) and self.devices(pod, node) is None
        return [f"Insufficient {gpus.GPU}"] if is_short else []

    def _volume_reasons(self, pod, node):
        return self._storage(pod).reasons(pod, node) if pod["spec"].get("volumes") else []

    def _spread_reasons(self, pod, node):
        constraints = self._constraints(pod, "DoNotSchedule")
        keys = [constraint["topologyKey"] for constraint, _ in constraints]
        for key, (constraint, selector) in zip(keys, constraints, strict=True):
            if key not in labels_of(node):
                return [f"{SKEWED} (missing required label)"]
            counts = self._domain_counts(pod, constraint, selector, keys)
            low = min(counts.values()) if len(counts) >= constraint.get("minDomains", 1) else 0
            if counts[labels_of(node)[key]] + fits(selector, labels_of(pod)) - low > constraint["maxSkew"]:
                return [SKEWED]
        return []

    def _pod_affinity_reasons(self, pod, node):
        if not self._has_partners(pod, node):
            return ["node(s) didn't match pod affinity rules"]
        if any(self._repels(pod, other, node, home) for other, home in self.placed):
            return ["node(s) didn't match pod anti-affinity rules"]
        if any(self._repels(other, pod, node, home) for other, home in self.placed):
            return ["node(s) didn't satisfy existing pods anti-affinity rules"]
        return []

    def _has_partners(self, pod, node):
        terms = rules.required_terms(pod, "podAffinity")
        keys = [term["topologyKey"] for term in terms]

        def is_partner(other):
            return all(self._term_matches(term, pod, other) for term in terms)

        homes = [home for other, home in self.placed if terms and is_partner(other)]
        if is_partner(pod) and not any(key in labels_of(home) for home in homes for key in keys):
            return all(key in labels_of(node) for key in keys)
        return all(any(share_domain(key, node, home) for home in homes) for key in keys)

    def _repels(self, owner, other, node, home):
        return any(
            share_domain(term["topologyKey"], node, home) and self._term_matches(term, owner, other)
            for term in rules.required_terms(owner, "podAntiAffinity")
        )

    # Scores

    def _taint_scores(self, pod, feasible):
        counts = [len(rules.untolerated(pod, node, "PreferNoSchedule")) for node in feasible]
        return [100 - 100 * count // (max(counts) or 1) for count in counts]

    def _node_affinity_scores(self, pod, feasible):
        terms = dig(pod, "spec", "affinity", "nodeAffinity", PREFERRED, default=[]) + self.added.get(
            PREFERRED, []
        )
        sums = [
            sum(term["weight"] for term in terms if rules.node_term_matches(term["preference"], node))
            for node in feasible
        ]
        return [100 * total // (max(sums) or 1) for total in sums]

    def _room_scores(self, pod, feasible):
        def free_percent(node, resource):
            used = sum(rules.scored_request(other, resource, placed=True) for other in self._pods_on(node))
            room = allocatable(node, resource)
            return 100 * max(0, room - used - rules.scored_request(pod, resource, placed=False)) // room

        return [(free_percent(node, "cpu") + free_percent(node, "memory")) // 2 for node in feasible]

    def _balance_scores(self, pod, feasible):
        def fraction(node, resource):
            return min(1, (self._used(node, resource) + request(pod, resource)) / allocatable(node, resource))

        if not request(pod, "cpu") and not request(pod, "memory"):
            return [0] * len(feasible)
        return [
            int((1 - abs(fraction(node, "cpu") - fraction(node, "memory")) / 2) * 100) for node in feasible
        ]

    def _image_scores(self, pod, feasible):
        def sizes(node):
            images = dig(node, "status", "images", default=[])
            return {name: image["sizeBytes"] for image in images for name in image["names"]}

        def share(name):
            return sum(name in sizes(node) for node in self.nodes) / len(self.nodes)

        images = [container["image"] for container in rules.containers_of(pod)]
        names = [image if ":" in image.rpartition("/")[2] else f"{image}:latest" for image in images]
        low, high = 23 * 2**20, len(names) * 1000 * 2**20
        totals = [sum(int(sizes(node).get(name, 0) * share(name)) for name in names) for node in feasible]
        return [100 * (min(max(total, low), high) - low) // (high - low) for total in totals]

    def _spread_scores(self, pod, feasible):
        constraints = self._constraints(pod, "ScheduleAnyway")
        is_system = not pod["spec"].get("topologySpreadConstraints") and self.listed_spread is None
        keys = [] if is_system else [constraint["topologyKey"] for constraint, _ in constraints]
        judged = [node for node in feasible if constraints and all(key in labels_of(node) for key in keys)]

        def cost(node, constraint, selector):
            key = constraint["topologyKey"]
            if key not in labels_of(node):
                return 0
            if key == HOST:
                count, domains = self._count_on(node, pod, selector), len(judged)
            else:
                count = self._domain_counts(pod, constraint, selector, keys)[labels_of(node)[key]]
                domains = len({labels_of(each).get(key) for each in judged})
            return count * math.log(domains + 2) + (constraint["maxSkew"] - 1)

        raw = {id(node): math.floor(sum(cost(node, *each) for each in constraints) + 0.5) for node in judged}
        low, high = min(raw.values(), default=0), max(raw.values(), default=0)
        scaled = {node: 100 * (high + low - total) // high if high else 100 for node, total in raw.items()}
        return [scaled.get(id(node), 0) for node in feasible]

    def _pod_affinity_scores(self, pod, feasible):
        raw = [0] * len(feasible)
        for other, home in self.placed:
            theirs = rules.preferred_terms(other) + [
                (1, term) for term in rules.required_terms(other, "podAffinity")
            ]
            matched = [(weight, term) for weight, term in theirs if self._term_matches(term, other, pod)]
            matched += [
                each for each in rules.preferred_terms(pod) if self._term_matches(each[1], pod, other)
            ]
            for index, node in enumerate(feasible):
                raw[index] += sum(
                    weight for weight, term in matched if share_domain(term["topologyKey"], node, home)
                )
        return [int(100 * ((each - min(raw)) / (max(raw) - min(raw) or 1))) for each in raw]

    # What filters and scores share

    def _respected_by(self, pod):
        return [
            (other, home)
            for other, home in self.nominated
            if key_of(other) != key_of(pod) and other["spec"]["priority"] >= pod["spec"]["priority"]
        ]

    def _storage(self, pod):
        nominated = [other for other, _ in self._respected_by(pod)]
        return volumes.Storage(self.others, self.placed, nominated, self.kept_promises, self.nodes)

    def _pods_on(self, node):
        return [pod for pod, home in self.placed if home is node]

    def _used(self, node, resource):
        return sum(request(pod, resource) for pod in self._pods_on(node))

    def _find(self, kind, **metadata):
        return [
            each
            for each in self.others.values()
            if each["kind"] == kind and metadata.items() <= each["metadata"].items()
        ]

    def _term_matches(self, term, owner, other):
        selector = rules.requirements(term.get("labelSelector"))
        if selector is None:
            return False
        merged = {each["key"] for each in selector}
        for listed, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
            keys = [key for key in term.get(listed, []) if key in labels_of(owner) and key not in merged]
            selector += [rules.compared(key, operator, labels_of(owner)[key]) for key in keys]
        return fits(selector, labels_of(other)) and self._in_scope(
            term, owner, other["metadata"]["namespace"]
        )

    def _in_scope(self, term, owner, namespace):
        if "namespaces" not in term and "namespaceSelector" not in term:
            return namespace == owner["metadata"]["namespace"]
        labels = {"kubernetes.io/metadata.name": namespace}
        for found in self._find("Namespace", name=namespace):
            labels |= labels_of(found)
        return namespace in term.get("namespaces", []) or fits(
            rules.requirements(term.get("namespaceSelector")), labels
        )

    def _constraints(self, pod, action):
        """Each with its selector."""
        pairs = []
        for constraint in pod["spec"].get("topologySpreadConstraints", []):
            selector = rules.requirements(constraint.get("labelSelector"))
            keys = [key for key in constraint.get("matchLabelKeys", []) if key in labels_of(pod)]
            own = [rules.compared(key, "In", labels_of(pod)[key]) for key in keys]
            pairs.append((constraint, None if selector is None else selector + own))
        if not pairs and (selector := self._default_selector(pod)):
            defaults = _SYSTEM_SPREAD if self.listed_spread is None else self.listed_spread
            pairs = [(constraint, selector) for constraint in defaults]
        return [pair for pair in pairs if pair[0]["whenUnsatisfiable"] == action]

    def _default_selector(self, pod):
        namespace, selector = pod["metadata"]["namespace"], []
        for service in self._find("Service", namespace=namespace):
            listed = rules.requirements({"matchLabels": service["spec"]["selector"]})
            selector += listed if fits(listed, labels_of(pod)) else []
        for owner in pod["metadata"].get("ownerReferences", []):
            for found in self._find(owner["kind"], namespace=namespace, name=owner["name"]):
                stated = found["spec"]["selector"]
                plain = found["kind"] == "ReplicationController"
                selector += (
                    rules.requirements({"matchLabels": stated} if plain else stated)
                    if owner["controller"]
                    else []
                )
        return selector

    def _domain_counts(self, pod, constraint, selector, keys):
        """Only the domains with an eligible node are listed."""
        counts, key = Counter(), constraint["topologyKey"]
        for node in self.nodes:
            if (
                all(each in labels_of(node) for each in (key, *keys))
                and (constraint.get("nodeAffinityPolicy") == "Ignore" or rules.node_affinity_holds(pod, node))
                and not (
                    constraint.get("nodeTaintsPolicy") == "Honor"
                    and rules.untolerated(pod, node, "NoSchedule", "NoExecute")
                )
            ):
                counts[labels_of(node)[key]] += self._count_on(node, pod, selector)
        return counts

    def _count_on(self, node, pod, selector):
        return sum(
            other["metadata"]["namespace"] == pod["metadata"]["namespace"]
            and "deletionTimestamp" not in other["metadata"]
            and fits(selector or None, labels_of(other))
            for other in self._pods_on(node)
        )
