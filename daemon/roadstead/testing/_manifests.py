"""Short ways to write manifests. Each gives a plain dictionary, as YAML would."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from roadstead_schemas.pods import PodSpec

Json = dict[str, Any]
Amount = str | int | float

_GPU = "nvidia.com/gpu"
_POD_SPEC_FIELDS = frozenset(field.encode_name for field in msgspec.structs.fields(PodSpec))
_TAINT = re.compile(r"([^=:]*)(?:=([^:]*))?(?::(.*))?", re.DOTALL)


def manifest(
    kind: str,
    name: str,
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    uid: str | None = None,
    owner: str | None = None,
    **fields: Any,
) -> Json:
    """An object of any kind, named `name` or `namespace/name`, whose controller may be `Kind/name`."""
    namespace, _, own_name = name.rpartition("/")
    metadata = _given(name=own_name, namespace=namespace or None, labels=labels, annotations=annotations)
    if uid is not None:
        metadata["uid"] = str(uid)
    if owner is not None:
        owner_kind, _, owner_name = owner.partition("/")
        metadata["ownerReferences"] = [{"kind": owner_kind, "name": owner_name, "controller": True}]
    return merged({"kind": kind, "metadata": metadata}, fields)


def node(
    name: str,
    *,
    cpu: Amount | None = None,
    memory: Amount | None = None,
    gpus: int | None = None,
    pods: int | None = None,
    resources: Mapping[str, Amount] | None = None,
    taints: Iterable[str] | None = None,
    unschedulable: bool | None = None,
    **fields: Any,
) -> Json:
    """A node with this much allocatable and a hostname label. A taint is `key=value:Effect`.

    The value may be left out, and the effect is NoSchedule unless given. The rest is as for `manifest`.
    """
    allocatable = _given(cpu=cpu, memory=memory, pods=pods, **{_GPU: gpus}) | dict(resources or {})
    spec = _given(unschedulable=unschedulable)
    if taints is not None:
        spec["taints"] = [{"effect": "NoSchedule"} | parts for parts in _parts_of_each(taints)]
    _check_fields("node", fields)
    short = manifest("Node", name, labels={"kubernetes.io/hostname": name}, spec=spec)
    return merged(short | {"status": {"allocatable": allocatable}}, manifest("Node", name, **fields))


def pod(
    name: str,
    *,
    cpu: Amount | None = None,
    memory: Amount | None = None,
    gpus: int | None = None,
    resources: Mapping[str, Amount] | None = None,
    node: str | None = None,
    tolerates: Iterable[str] | None = None,
    runs: float | None = None,
    **fields: Any,
) -> Json:
    """A pod of one container with these requests: pending, or running on `node`. It lasts `runs` seconds.

    A field of a pod's spec, such as `priority` or `nodeSelector`, goes there. The rest is as for `manifest`.
    """
    requests = _given(cpu=cpu, memory=memory, **{_GPU: gpus}) | dict(resources or {})
    spec: Json = {"containers": [{"name": "main", "resources": {"requests": requests}}]}
    spec |= {field: fields.pop(field) for field in list(fields) if field in _POD_SPEC_FIELDS}
    if tolerates is not None:
        tolerations = _parts_of_each(tolerates)
        spec["tolerations"] = [
            each if "value" in each else each | {"operator": "Exists"} for each in tolerations
        ]
    short = manifest("Pod", name, spec=spec | _given(nodeName=node))
    if node is not None:
        short["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    if runs is not None:
        short["metadata"]["annotations"] = {"roadstead/run-seconds": str(runs)}
    _check_fields("pod", fields)
    return merged(short, manifest("Pod", name, **fields))


def merged(base: Mapping[str, Any], patch: Mapping[str, Any], *, prune: bool = False) -> Json:
    """Mappings merge, and so do containers, by position. With `prune`, None removes a key."""
    result = dict(base)
    for key, value in patch.items():
        old = base.get(key)
        if value is None and prune:
            result.pop(key, None)
        elif isinstance(value, Mapping):
            result[key] = merged(old if isinstance(old, Mapping) else {}, value, prune=prune)
        elif key == "containers" and value and old:
            shared = [merged(*pair, prune=prune) for pair in zip(old, value, strict=False)]
            result[key] = [*shared, *old[len(shared) :], *value[len(shared) :]]
        else:
            result[key] = value
    return result


def _check_fields(kind: str, fields: Json) -> None:
    if unknown := fields.keys() - {"labels", "annotations", "uid", "owner", "metadata", "spec", "status"}:
        raise TypeError(f"a {kind} has no field {min(unknown)!r} that scheduling reads")


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _parts_of_each(taints: Iterable[str]) -> list[Json]:
    return [_parts_of(taint) for taint in ([taints] if isinstance(taints, str) else taints)]


def _parts_of(taint: str) -> Json:
    parts = _TAINT.fullmatch(taint)
    assert parts is not None
    return _given(key=parts[1], value=parts[2], effect=parts[3])
