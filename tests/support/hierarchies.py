"""Hierarchies of YuniKorn queues, as the plain data of a queues.yaml."""

import json


def queues_yaml(queues, **partition):
    root = {"name": "root", "queues": queues}
    return json.dumps({"partitions": [{"name": "default", "queues": [root], **partition}]})


def config_map(text, name="yunikorn-configs", namespace="yunikorn"):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"queues.yaml": text}}


def by_path(queues, above="root"):
    found = {}
    for queue in queues:
        path = f"{above}.{queue['name']}"
        found |= {path: queue} | by_path(queue.get("queues", ()), path)
    return found


def leaves_of(queues):
    return [path for path, queue in by_path(queues).items() if "queues" not in queue]


def random_queues(rng, *, maxima=True, depth=3):
    """Valid by construction. The names are prefixes of each other."""
    return [_random_queue(rng, "q" * (n + 1), maxima, depth)[0] for n in range(rng.randint(2, 3))]


def _random_queue(rng, name, maxima, depth):
    """With the CPUs that are guaranteed in it, and the highest max in it."""
    queue, promised, highest = {"name": name, "properties": {}, "resources": {}}, 0, 0
    if depth > 1 and rng.random() < 0.5:
        below = [_random_queue(rng, "q" * (n + 1), maxima, depth - 1) for n in range(rng.randint(1, 3))]
        queue["queues"], promises, highs = map(list, zip(*below, strict=True))
        promised, highest = sum(promises), max(highs)
    if rng.random() < (0.4 if "queues" in queue else 0.65):
        promised += rng.randint(1, 5)
        queue["resources"]["guaranteed"] = {"vcore": promised}
        if "queues" not in queue and rng.random() < 0.3:
            queue["resources"]["guaranteed"]["memory"] = f"{rng.randint(1, 4)}Gi"
    if maxima and rng.random() < 0.3:
        highest = max(highest, promised) + rng.randint(1, 6)
        queue["resources"]["max"] = {"vcore": highest}
    for key, chance, values in (
        ("priority.offset", 0.4, ["-5", "-1", "1", "5"]),
        ("priority.policy", 0.2, ["fence"]),
        ("preemption.policy", 0.25, ["fence", "disabled", "default"]),
    ):
        if rng.random() < chance:
            queue["properties"][key] = rng.choice(values)
    if depth == 3:
        queue["properties"]["preemption.delay"] = "2s"
    return queue, promised, highest


USERS = {"ann": ("dev", "ops"), "bob": ("dev",), "cy.d": ("ops",), "dee": ("guests",)}


def user_info(user):
    return {"yunikorn.apache.org/user.info": json.dumps({"user": user, "groups": USERS[user]})}


def random_access(rng, queues):
    """The root above these queues, and placement rules. Gives the queues ACLs, limits and child templates."""
    root, has_acls = {"name": "root", "queues": queues}, rng.random() < 0.4
    for queue in (root, *by_path(queues).values()):
        if has_acls and rng.random() < 0.6:
            queue[rng.choice(["submitacl", "adminacl"])] = rng.choice(["*", "ann,dee", " dev", "bob ops", ""])
        if rng.random() < 0.2:
            queue["maxapplications"] = rng.randint(2, 5)
        if "queues" in queue and rng.random() < 0.5:
            most = {"resources": {"max": {"vcore": rng.randint(2, 4)}}}
            queue["childtemplate"] = rng.choice([most, {"maxapplications": rng.randint(1, 2)}])
        if rng.random() < 0.3:
            queue.setdefault("properties", {})["application.sort.policy"] = rng.choice(["fair", "fifo"])
        whom = [
            {"users": ["ann", "bob"]},
            {"users": ["*"]},
            {"groups": ["ops"]},
            {"groups": ["dev"]},
            {"groups": ["*"]},
        ]
        queue["limits"] = [
            each
            | rng.choice(
                [{"maxresources": {"vcore": rng.randint(2, 6)}}, {"maxapplications": rng.randint(1, 3)}]
            )
            for each in rng.sample(whom, rng.choice([0, 0, 1, 3]))
        ]
    return root, [_random_rule(rng, queues, is_parent=False) for _ in range(rng.randint(1, 3))]


def _random_rule(rng, queues, *, is_parent):
    rule = {"name": rng.choice(["provided", "user", "tag", "fixed"]), "create": rng.random() < 0.7}
    if rule["name"] == "tag":
        rule["value"] = "namespace"
    if rng.random() < 0.3:
        named = rng.choice([{"users": ["^[ab]"]}, {"users": ["ann", "dee"]}, {"groups": ["ops"]}])
        rule["filter"] = named | {"type": rng.choice(["allow", "deny"])}
    if rule["name"] == "fixed":
        suitable = [path for path, queue in by_path(queues).items() if ("queues" in queue) == is_parent]
        return rule | {"value": rng.choice([*suitable, "extra"]), "create": True}
    return rule | ({"parent": _random_rule(rng, queues, is_parent=True)} if rng.random() < 0.4 else {})


def partition_yaml(root, rules):
    return json.dumps({"partitions": [{"name": "default", "queues": [root], "placementrules": rules}]})
