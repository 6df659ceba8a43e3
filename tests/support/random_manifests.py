"""Seeded random nodes, pods and their kin, which a real API server accepts."""

HOST, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/rack"
REQUIRED, PREFERRED = (f"{word}DuringSchedulingIgnoredDuringExecution" for word in ("required", "preferred"))
APPS = ["web", "db", "cache", "train", "etl"]
NAMESPACES = ["red", "blue", "green"]
ZONES = ["z1", "z2", "z3"]
IMAGES = {
    "example.com/web:1": 90_000_000,
    "example.com/train:2": 950_000_000,
    "example.com/db:latest": 400_000_000,
}
RUNTIME_CLASS = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "sandbox"},
    "handler": "sandbox",
    "overhead": {"podFixed": {"cpu": "250m", "memory": "700Mi"}},
}
# Each app's pods have a controller of this kind, if they have one.
_OWNER_KINDS = dict(zip(APPS, ["ReplicaSet", "StatefulSet", "ReplicationController"] * 2, strict=False))
_TOLERATIONS = [
    {"operator": "Exists"},
    {"key": "spot", "operator": "Exists"},
    {"key": "dedicated", "value": "a"},
    {"key": "dedicated", "value": "b", "effect": "NoSchedule"},
    {"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"},
]


def named(template, name, **spec):
    return template | {"metadata": template["metadata"] | {"name": name}, "spec": template["spec"] | spec}


def key_of(manifest):
    metadata = manifest["metadata"]
    return f"{metadata['namespace']}/{metadata['name']}" if "namespace" in metadata else metadata["name"]


class RandomManifests:
    def __init__(self, rng, apps=APPS):
        self.rng, self.pick = rng, rng.choice
        self.apps = apps
        self.hosts = []

    def chance(self, probability):
        return self.rng.random() < probability

    def namespace(self, name):
        labels = {"tier": self.pick(["prod", "prod", "dev"])}
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}

    def taints(self):
        effects = ["NoSchedule", "PreferNoSchedule", "PreferNoSchedule", "NoExecute"]
        keys = [key for key in ("dedicated", "spot") if self.chance(0.17)]
        return [{"key": key, "value": self.pick("ab"), "effect": self.pick(effects)} for key in keys]

    def node(self, name, *, small):
        if name not in self.hosts:
            self.hosts.append(name)
        labels = {"disk": self.pick(["ssd", "hdd"]), "gen": str(self.rng.randint(1, 12))}
        optional = [(HOST, name, 0.96), (ZONE, self.pick(ZONES), 0.9), (RACK, f"r{self.pick('1234')}", 0.75)]
        labels |= {key: value for key, value, probability in optional if self.chance(probability)}
        room = {
            "cpu": self.pick(["4", "3920m"] if small else ["4", "7910m", "16", "31850m", "96"]),
            "memory": self.pick(["16Gi", "32779008Ki", "64G", "128Gi"]),
            "ephemeral-storage": self.pick(["20Gi", "95551679124"]),
            "pods": self.pick(["110", "110", "110", "6"]),
        }
        if self.chance(0.35):
            room["nvidia.com/gpu"] = self.pick("28")
        images = [{"names": [image], "sizeBytes": size} for image, size in IMAGES.items() if self.chance(0.3)]
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": self.taints(), "unschedulable": self.chance(0.06)},
            "status": {"capacity": room, "allocatable": room, "images": images},
        }

    def service(self, namespace, app):
        selector = self.pick([{"app": app}, {"app": app, "rev": "1"}, {"canary": "yes"}])
        metadata = {"namespace": namespace, "name": app}
        spec = {"clusterIP": "None", "selector": selector}
        return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}

    def owner(self, namespace, app):
        kind, labels = _OWNER_KINDS[app], {"app": app} | self.pick([{}, {}, {"rev": "2"}])
        selector = labels if kind == "ReplicationController" else {"matchLabels": labels}
        if kind != "ReplicationController" and self.chance(0.3):
            selector["matchExpressions"] = [{"key": "canary", "operator": "DoesNotExist"}]
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "none"}]}}
        return {
            "apiVersion": _api_version(kind),
            "kind": kind,
            "metadata": {"namespace": namespace, "name": app},
            "spec": {"replicas": 0, "selector": selector, "template": template},
        }

    def pod_labels(self):
        labels = {"app": self.pick(self.apps), "rev": self.pick("12")}
        return labels | ({"canary": "yes"} if self.chance(0.2) else {})

    def tolerations(self):
        return self.rng.sample(_TOLERATIONS, self.pick([1, 2]))

    def pod(self, cpus, often):
        """A pod without a name. `often` is about the chance of each kind of rule."""
        metadata = {"namespace": self.pick(["red", "red", *NAMESPACES]), "labels": self.pod_labels()}
        app = metadata["labels"]["app"]
        if self.chance(0.5):
            kind = _OWNER_KINDS[app]
            owner = {"apiVersion": _api_version(kind), "kind": kind, "name": app, "uid": app}
            metadata["ownerReferences"] = [owner | {"controller": self.chance(0.9)}]
        spec = self._demands(cpus, often) | {"terminationGracePeriodSeconds": 0}
        if self.chance(often * 0.5):
            spec["nodeSelector"] = {"disk": self.pick(["ssd", "hdd"])}
        if self.chance(0.45):
            spec["tolerations"] = self.tolerations()
        if affinity := self._affinity(app, often):
            spec["affinity"] = affinity
        if self.chance(often * 1.4):
            keys = self.rng.sample([ZONE, HOST, RACK], self.pick([1, 1, 2]))
            spec["topologySpreadConstraints"] = [self.spread(app, key) for key in keys]
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def _demands(self, cpus, often):
        containers = [self._container(f"c{index}", cpus) for index in range(self.pick([1, 1, 1, 2]))]
        spec = {"containers": containers}
        if self.chance(often):
            spec["initContainers"] = [
                self._container(f"i{index}", cpus) | self.pick([{}, {"restartPolicy": "Always"}])
                for index in range(self.pick([1, 2, 3]))
            ]
        if self.chance(often * 0.6):
            port = {
                "containerPort": 80,
                "hostPort": self.pick([80, 443]),
                "protocol": self.pick(["TCP", "TCP", "UDP"]),
            }
            address = {"hostIP": self.pick(["127.0.0.2", "127.0.0.3"])} if self.chance(0.4) else {}
            containers[0]["ports"] = [port | address]
        if self.chance(0.12):
            spec |= {"runtimeClassName": "sandbox", "overhead": RUNTIME_CLASS["overhead"]["podFixed"]}
        if self.chance(0.12):
            # The containers together may not ask for more than their pod.
            for container in containers + spec.get("initContainers", []):
                container["resources"] = {"requests": self._some_of({"cpu": "5m", "memory": "16Mi"}, 0.4)}
            whole = self._some_of({"cpu": self.pick(cpus), "memory": self.pick(["1Gi", "5G"])}, 0.75)
            spec["resources"] = {self.pick(["requests", "requests", "limits"]): whole}
        return spec

    def _some_of(self, items, probability):
        return {key: value for key, value in items.items() if self.chance(probability)}

    def _container(self, name, cpus):
        memory = self.pick(["128Mi", "500M", "1Gi", "1.5Gi", "129e6", "6Gi"])
        asks = self._some_of({"cpu": self.pick(cpus), "memory": memory}, 0.85)
        if self.chance(0.08):
            asks["ephemeral-storage"] = self.pick(["2Gi", "30Gi"])
        resources = {"limits" if self.chance(0.15) else "requests": asks}
        if self.chance(0.08):
            resources.setdefault("limits", {})["nvidia.com/gpu"] = self.pick("124")
        image = self.pick([*IMAGES, "example.com/db", "example.com/other:3"])
        return {"name": name, "image": image, "resources": resources}

    def node_term(self):
        if self.chance(0.08):
            field = {"key": "metadata.name", "operator": self.pick(["In", "NotIn"])}
            return {"matchFields": [field | {"values": [self.pick(self.hosts)]}]}
        expressions = [
            {"key": ZONE, "operator": self.pick(["In", "NotIn"]), "values": self.rng.sample(ZONES, 2)},
            {"key": "disk", "operator": self.pick(["In", "NotIn"]), "values": ["ssd"]},
            {"key": RACK, "operator": self.pick(["Exists", "DoesNotExist"])},
            {"key": "gen", "operator": self.pick(["Gt", "Lt"]), "values": [str(self.rng.randint(2, 10))]},
        ]
        return {"matchExpressions": self.rng.sample(expressions, self.pick([1, 1, 2]))}

    def selector(self, own_app):
        if self.chance(0.65):
            return {"matchLabels": {"app": self.pick([own_app, own_app, self.pick(self.apps)])}}
        expressions = [
            {"key": "app", "operator": "In", "values": self.rng.sample(APPS, 2)},
            {"key": "app", "operator": "NotIn", "values": self.rng.sample(APPS, 3)},
            {"key": "canary", "operator": "Exists"},
        ]
        return self.pick([{}, *({"matchExpressions": [each]} for each in expressions)])

    def _pod_term(self, app, keys):
        term = {"topologyKey": self.pick(keys)}
        if self.chance(0.97):
            term["labelSelector"] = self.selector(app)
            if self.chance(0.12):
                term[self.pick(["matchLabelKeys", "mismatchLabelKeys"])] = ["rev"]
        if self.chance(0.2):
            term["namespaces"] = self.rng.sample(NAMESPACES, self.pick([1, 2]))
        if self.chance(0.3):
            labels = self.pick(
                [{}, {"tier": "prod"}, {"tier": "dev"}, {"kubernetes.io/metadata.name": "red"}]
            )
            term["namespaceSelector"] = {"matchLabels": labels}
        return term

    def _affinity(self, app, often):
        def some(make):
            return [make() for _ in range(self.pick([1, 1, 2]))]

        def weighted(field, make):
            return some(lambda: {"weight": self.rng.randint(1, 100), field: make()})

        def pod_rules(keys):
            rules = {
                REQUIRED: some(lambda: self._pod_term(app, keys)) if self.chance(often * 0.55) else None,
                PREFERRED: weighted("podAffinityTerm", lambda: self._pod_term(app, keys))
                if self.chance(often)
                else None,
            }
            return {field: terms for field, terms in rules.items() if terms}

        node_rules = {
            REQUIRED: {"nodeSelectorTerms": some(self.node_term)},
            PREFERRED: weighted("preference", self.node_term),
        }
        sides = {
            "nodeAffinity": self._some_of(node_rules, often),
            "podAffinity": pod_rules([ZONE, ZONE, RACK, HOST]),
            "podAntiAffinity": pod_rules([HOST, HOST, RACK, ZONE]),
        }
        return {side: rules for side, rules in sides.items() if rules}

    def spread(self, app, key):
        rule = {
            "topologyKey": key,
            "maxSkew": self.pick([1, 1, 2, 3]),
            "whenUnsatisfiable": self.pick(["DoNotSchedule", "ScheduleAnyway"]),
        }
        if self.chance(0.97):
            rule |= {"labelSelector": self.selector(app)} | self._some_of({"matchLabelKeys": ["rev"]}, 0.15)
        if rule["whenUnsatisfiable"] == "DoNotSchedule" and self.chance(0.2):
            rule["minDomains"] = self.pick([2, 4, 6])
        policies = {
            policy: self.pick(["Honor", "Ignore"]) for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy")
        }
        return rule | self._some_of(policies, 0.6)


def _api_version(kind):
    return "v1" if kind == "ReplicationController" else "apps/v1"
