"""The text of guard.yaml, from the kinds of job."""

import yaml

from roadstead.settings.job_kinds import BATCH_JOB, BUILT_IN
from roadstead_schemas.gangs import COSCHEDULING, OLD_COSCHEDULING, VOLCANO

_HEADER = """\
# RBAC cannot limit `patch` to one field. This keeps the bridge from changing what a pod or a job runs,
# or any quota. Written by deploy/write_guard.py.
"""
_BY_THE_BRIDGE = "request.userInfo.username.matches('^system:serviceaccount:[^:]+:roadstead-bridge$')"
_KUEUE = "kueue.x-k8s.io"
_SAME_SPEC = "dyn(object).?spec == dyn(oldObject).?spec"
_IN_TEMPLATES = ("metadata", "spec.nodeSelector", "spec.tolerations")
# In a path, these stand for every item of a list and of a mapping.
_ITEMS, _VALUES = "[]", "{}"


def free_paths():
    """By API group and kind, what the bridge may change."""
    free = {("", "Pod"): ["spec.schedulingGates", "spec.tolerations"]}
    for kind in (kind for kind in BUILT_IN if kind.suspend):
        paths = free[kind.group, kind.kind] = [kind.suspend]
        paths += ["spec.parallelism", "spec.completions"] if kind is BATCH_JOB else []
        for rule in (rule for rule in kind.pod_sets if rule.template):
            each = (
                f"{rule.each}.{_VALUES if rule.each.endswith('ReplicaSpecs') else _ITEMS}."
                if rule.each
                else ""
            )
            paths += [f"{each}{rule.template}.{field}" for field in _IN_TEMPLATES]
    return free


def same(new, old, paths, depth=0):
    """A CEL expression: the two values differ only at these paths."""
    below = {}
    for path in paths:
        key, _, rest = path.partition(".")
        below.setdefault(key, []).append(rest)
    a, b = f"a{depth}", f"b{depth}"
    if _ITEMS in below:
        item = same(a, b, below[_ITEMS], depth + 1)
        return f"size({new}) == size({old}) && {new}.all({a}, {old}.exists({b}, {item}))"
    if _VALUES in below:
        value = same(f"{new}[{a}]", f"{old}[{a}]", below[_VALUES], depth + 1)
        return f"size({new}) == size({old}) && {new}.all({a}, {a} in {old} && {value})"
    free = [key for key, rests in below.items() if not any(rests)]
    inner = {key: rests for key, rests in below.items() if key not in free}
    equal = f"{b} in {list(inner)} || " * bool(inner) + f"{new}[{b}] == {old}[{b}]"
    kept = f"{b} in {free} || " * bool(free) + f"{b} in {new} && {b} in {old} && ({equal})"
    parts = [f"[{new}, {old}].all({a}, {a}.all({b}, {kept}))"]
    for key, rests in inner.items():
        parts.append(f"(!('{key}' in {new}) || {same(f'{new}.{key}', f'{old}.{key}', rests, depth + 1)})")
    return " && ".join(parts)


def guard():
    free, api = free_paths(), {"apiVersion": "admissionregistration.k8s.io/v1"}
    rules = [
        {
            "apiGroups": [group],
            "apiVersions": ["*"],
            "resources": [f"{kind.lower()}s"],
            "operations": ["UPDATE"],
        }
        for group, kind in free
    ]
    validations = [
        {
            "message": f"the bridge may change only when and where a {kind} runs",
            "expression": f"request.kind.kind != '{kind}' || "
            + same("variables.new", "variables.old", [path.removeprefix("spec.") for path in paths]),
        }
        for (_, kind), paths in free.items()
    ]
    # Of these it removes only Kueue's finalizer.
    rules.append(
        rules[0] | {"apiGroups": [_KUEUE], "resources": ["clusterqueues", "resourceflavors", "topologies"]}
    )
    # Of these it writes only the status.
    rules.append(
        rules[0] | {"apiGroups": [VOLCANO, COSCHEDULING, OLD_COSCHEDULING], "resources": ["podgroups"]}
    )
    validations += [
        {"message": f"the bridge may change no {what}", "expression": f"{other} || {_SAME_SPEC}"}
        for what, other in (
            ("quota", f"request.kind.group != '{_KUEUE}'"),
            ("gang", "request.kind.kind != 'PodGroup'"),
        )
    ]
    policy = {
        "matchConstraints": {"resourceRules": rules},
        "matchConditions": [{"name": "by-the-bridge", "expression": _BY_THE_BRIDGE}],
        "variables": [
            {"name": "new", "expression": "dyn(object).spec"},
            {"name": "old", "expression": "dyn(oldObject).spec"},
        ],
        "validations": validations,
    }
    binding = {"policyName": "roadstead-bridge", "validationActions": ["Deny"]}
    documents = [
        api
        | {"kind": f"ValidatingAdmissionPolicy{end}", "metadata": {"name": "roadstead-bridge"}, "spec": spec}
        for end, spec in (("", policy), ("Binding", binding))
    ]
    return _HEADER + yaml.safe_dump_all(documents, sort_keys=False, default_flow_style=None, width=110)
