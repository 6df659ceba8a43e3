"""Where a pod goes and whether it may run, worked out the slow way from the plain configuration."""

import re
from typing import NamedTuple

from tests.support.hierarchies import by_path
from tests.yunikorn.twin import upward


class Submitted(NamedTuple):
    name: str
    namespace: str
    # As the pod names it.
    queue: str
    user: str
    groups: tuple
    application: str
    vcore: int


class RejectedError(Exception):
    pass


class LimitsTwin:
    def __init__(self, root, rules):
        self.queues, self.rules = {"root": root} | by_path(root["queues"]), rules

    def leaf_of(self, pod):
        """None if it gets none."""
        try:
            for rule in self.rules:
                path = self.apply(rule, pod)
                if path is None or self.is_parent(path) or not self.lets_in(path, pod):
                    continue
                return None if any(map(self.is_leaf, upward(path)[1:])) else path
        except RejectedError:
            return None
        return "root.default" if self.is_leaf("root.default") and self.lets_in("root.default", pod) else None

    def apply(self, rule, pod):
        names = {"provided": pod.queue, "user": pod.user, "tag": pod.namespace, "fixed": rule.get("value")}
        path = names[rule["name"]]
        if not path or not passes(rule.get("filter"), pod):
            return None
        if not path.startswith("root."):
            parent = self.apply(rule["parent"], pod) if "parent" in rule else "root"
            if parent is None:
                return None
            if self.is_leaf(parent):
                raise RejectedError
            path = parent + "." + path.replace(".", "_dot_")
        return path if path in self.queues or rule.get("create") else None

    def lets_in(self, path, pod):
        acls = {
            name: [queue[key] for key in ("submitacl", "adminacl") if key in queue]
            for name, queue in self.queues.items()
        }
        for acl in (acl for name in upward(path) for acl in acls.get(name, ())):
            users, _, groups = acl.partition(" ")
            if acl == "*" or pod.user in users.split(",") or set(pod.groups) & set(groups.split(",")):
                return True
        return not any(acls.values())

    def may_run(self, pod, running):
        """Whether it keeps every limit above it, beside the pods that run."""
        leaf = self.leaf_of(pod)
        if leaf is None:
            return False
        for path in upward(leaf):
            queue = self.settings_of(path, leaf)
            inside = [one for one in (*running, pod) if path in upward(self.leaf_of(one))]
            # A created parent may have the name of a created leaf.
            inside = [one for one in inside if (self.leaf_of(one) == path) == (leaf == path)]
            own = {"maxresources": queue.get("resources", {}).get("max", {})} | queue
            checks = [(own, inside)]
            if limit := listing(queue, "users", pod.user) or listing(queue, "users", "*"):
                checks.append((limit, [one for one in inside if one.user == pod.user]))
            if limit := listing(queue, "groups", group := self.group_of(pod)):
                checks.append((limit, [one for one in inside if self.group_of(one) == group]))
            for limit, pods in checks:
                applications = {(self.leaf_of(one), one.namespace, one.application) for one in pods}
                if len(applications) > limit.get("maxapplications", 99):
                    return False
                if sum(one.vcore for one in pods) > limit.get("maxresources", {}).get("vcore", 999):
                    return False
        return True

    def group_of(self, pod):
        for path in upward(self.leaf_of(pod)):
            named = [
                group
                for limit in self.queues.get(path, {}).get("limits", ())
                for group in limit.get("groups", ())
            ]
            for group in [*(group for group in named if group in pod.groups), *({"*"} & set(named))]:
                return group
        return None

    def settings_of(self, path, leaf):
        if path in self.queues:
            return self.queues[path]
        templates = (self.queues.get(above, {}).get("childtemplate") for above in upward(path))
        return next(filter(None, templates), {}) if path == leaf else {}

    def is_parent(self, path):
        return "queues" in self.queues.get(path, {})

    def is_leaf(self, path):
        return path in self.queues and not self.is_parent(path)


def listing(queue, kind, name):
    return next((limit for limit in queue.get("limits", ()) if name in limit.get(kind, ())), None)


def passes(given, pod):
    if given is None:
        return True
    named = any(
        re.search(entry, name) if entry.startswith("^") else entry == name
        for kind, names in (("users", [pod.user]), ("groups", pod.groups))
        for entry in given.get(kind, ())
        for name in names
    )
    return named != (given.get("type") == "deny")
