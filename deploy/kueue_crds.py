"""Definitions of Kueue's kinds, for a cluster without Kueue's own, made from the types that Roadstead reads.

They check the type of each field that Roadstead reads, and keep every other field as it is.
"""

from typing import NamedTuple

from msgspec import inspect

from roadstead_schemas import kueue
from roadstead_schemas.pods import PodTemplate
from roadstead_schemas.topology import Topology

_KEPT = {"x-kubernetes-preserve-unknown-fields": True}
_OPEN = {"type": "object"} | _KEPT
_SCALARS = {
    inspect.StrType: "string",
    inspect.DateTimeType: "string",
    inspect.IntType: "integer",
    inspect.BoolType: "boolean",
}
# Kubernetes's own Workload shares a type with Kueue's.
_NOT_KUEUES = {"podGroups"}


def _column(name, path, kind="string", *, wide=False):
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


def _condition(name):
    return _column(name, f".status.conditions[?(@.type=='{name}')].status")


class Kind(NamedTuple):
    type: type
    plural: str
    short_names: tuple[str, ...]
    columns: tuple[dict, ...] = ()
    has_status: bool = False


_PENDING = _column("Pending Workloads", ".status.pendingWorkloads", "integer")
_ADMITTED = _column("Admitted Workloads", ".status.admittedWorkloads", "integer")
_CLUSTER_QUEUE_COLUMNS = (
    _column("Cohort", ".spec.cohortName"),
    _column("Strategy", ".spec.queueingStrategy", wide=True),
    _PENDING,
    _ADMITTED | {"priority": 1},
)
_LOCAL_QUEUE_COLUMNS = _column("ClusterQueue", ".spec.clusterQueue"), _PENDING, _ADMITTED
_WORKLOAD_COLUMNS = (
    _column("Queue", ".spec.queueName"),
    _column("Reserved in", ".status.admission.clusterQueue"),
    _condition("Admitted"),
    _condition("Finished"),
    _column("Age", ".metadata.creationTimestamp", "date"),
)
KINDS = (
    Kind(kueue.ClusterQueue, "clusterqueues", ("cq",), _CLUSTER_QUEUE_COLUMNS, has_status=True),
    Kind(kueue.Cohort, "cohorts", (), has_status=True),
    Kind(kueue.LocalQueue, "localqueues", ("lq", "queue", "queues"), _LOCAL_QUEUE_COLUMNS, has_status=True),
    Kind(kueue.ResourceFlavor, "resourceflavors", ("rf", "flavor", "flavors")),
    Kind(Topology, "topologies", ()),
    Kind(kueue.Workload, "workloads", ("kwl",), _WORKLOAD_COLUMNS, has_status=True),
    Kind(
        kueue.WorkloadPriorityClass, "workloadpriorityclasses", (), (_column("Value", ".value", "integer"),)
    ),
)


def schema_of(info):
    match info:
        case inspect.Metadata(type=inner):
            return schema_of(inner)
        case inspect.UnionType(types=types):
            given = [each for each in types if not isinstance(each, inspect.NoneType)]
            # The rest are quantities, which may be text or any number.
            return schema_of(given[0]) if len(given) == 1 else _KEPT
        case inspect.VarTupleType(item_type=item):
            return {"type": "array", "items": schema_of(item)}
        case inspect.DictType(value_type=value):
            return {"type": "object", "additionalProperties": schema_of(value)}
        case inspect.StructType(cls=cls, fields=fields):
            return _OPEN if cls is PodTemplate or not fields else _OPEN | {"properties": _properties(fields)}
    return {"type": _SCALARS[type(info)]}


def _properties(fields):
    return {
        field.encode_name: schema_of(field.type)
        | ({"default": field.default} if isinstance(field.default, str | int) and field.default else {})
        for field in fields
        if field.encode_name not in _NOT_KUEUES
    }


def definition(kind):
    fields = [
        each for each in inspect.type_info(kind.type).fields if each.name in ("spec", "status", "value")
    ]
    properties = ({"status": _OPEN} if kind.has_status else {}) | _properties(fields)
    version = {"served": True, "schema": {"openAPIV3Schema": _OPEN | {"properties": properties}}}
    if kind.has_status:
        version["subresources"] = {"status": {}}
    if kind.columns:
        version["additionalPrinterColumns"] = list(kind.columns)
    names = {"kind": kind.type.__name__, "plural": kind.plural, "shortNames": list(kind.short_names)}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{kind.plural}.{kueue.KUEUE}",
            "labels": {"app.kubernetes.io/name": "roadstead"},
        },
        "spec": {
            "group": kueue.KUEUE,
            "scope": "Namespaced" if kind.type.namespaced else "Cluster",
            "names": names,
            # Nothing converts between these, since Roadstead reads the spellings of both in either.
            "versions": [
                {"name": name, "storage": name == "v1beta2"} | version for name in ("v1beta2", "v1beta1")
            ],
        },
    }
