"""The pod that Spark makes of the `driver` or `executor` section of a SparkApplication."""

import re
from typing import Any

from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.wire.paths import at, typed

_SIZE = re.compile(r"([0-9]{1,18})([kmgtp]?)(i?b?)", re.IGNORECASE)
_FACTOR = re.compile(r"[0-9]{0,3}\.?[0-9]{1,9}")
_LEAST_OVERHEAD_MIB = 384
_COPIED = ("affinity", "tolerations", "initContainers", "priorityClassName", "schedulerName", "hostNetwork")


def spark_template(document: Any, role: str, template: dict[str, Any]) -> dict[str, Any]:
    path = f"spec.{role}"
    own, spec = typed(document, path, dict) or {}, dict(typed(template, "spec", dict) or {})
    requests = {
        "cpu": own.get("coreRequest") or own.get("cores") or 1,
        "memory": f"{_memory_mib(document, path)}Mi",
    }
    if (gpu := typed(document, f"{path}.gpu.name", str)) and (amount := at(own, "gpu.quantity")):
        requests[gpu] = amount
    others = (typed(spec, "containers", list) or [])[1:]
    containers = [{"name": role, "resources": {"requests": requests}}, *others]
    spec["containers"] = containers + (typed(document, f"{path}.sidecars", list) or [])
    spec |= {key: own[key] for key in _COPIED if own.get(key)}
    spec["nodeSelector"] = _merged(
        document, "spec.nodeSelector", f"{path}.template.spec.nodeSelector", f"{path}.nodeSelector"
    )
    metadata = {
        key: _merged(document, f"{path}.template.metadata.{key}", f"{path}.{key}")
        for key in ("labels", "annotations")
    }
    return {"metadata": metadata, "spec": spec}


def _merged(document: Any, *paths: str) -> dict[str, Any]:
    return {key: value for path in paths for key, value in (typed(document, path, dict) or {}).items()}


def _memory_mib(document: Any, path: str) -> int:
    """The heap, and the overhead that Spark adds to it."""
    heap = _mib(document, f"{path}.memory") or 1024
    if overhead := _mib(document, f"{path}.memoryOverhead"):
        return heap + overhead
    factor = at(document, "spec.memoryOverheadFactor")
    if factor is None:
        factor = 0.4 if at(document, "spec.type") in ("Python", "R") else 0.1
    if not _FACTOR.fullmatch(str(factor)):
        raise InvalidFieldError("spec.memoryOverheadFactor", "expected a number such as 0.1")
    return heap + max(int(heap * float(factor)), _LEAST_OVERHEAD_MIB)


def _mib(document: Any, path: str) -> int:
    """Java's units are binary, and Spark takes a bare number for MiB."""
    if (text := at(document, path)) is None:
        return 0
    if not (size := _SIZE.fullmatch(str(text))):
        shown = f"{quoted(text)} is not" if isinstance(text, str) else "expected"
        raise InvalidFieldError(path, f"{shown} a size such as 512m or 2g")
    unit = size[2].lower() or ("b" if size[3] else "m")
    return (int(size[1]) << 10 * "bkmgtp".index(unit)) >> 20
