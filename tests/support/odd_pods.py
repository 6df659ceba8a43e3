"""Pods that an API server accepts, though they make little sense or are far larger than any in real use."""

from tests.support.random_manifests import PREFERRED, REQUIRED


def required(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


def above(bound, key="cc"):
    return {"matchExpressions": [{"key": key, "operator": "Gt", "values": [bound]}]}


def limits(quantities):
    return {"spec": {"containers": [{"resources": {"limits": quantities}}]}}


def annotated(**annotations):
    return {"metadata": {"annotations": {key.replace("_", "-"): text for key, text in annotations.items()}}}


_KEYS = [f"example.com/k{index}" for index in range(5000)]
_TERMS = [{"topologyKey": key, "labelSelector": {}} for key in _KEYS[:129]]
_SPREAD = [term | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"} for term in _TERMS]
_NAMES = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}] * 4097

# Each is a patch to a pod, with part of the reason that the pod waits for.
UNSERVABLE = {
    "no-share": (annotated(gpu_fraction="0"), "gpu-fraction: '0' is not a number above 0"),
    "odd-memory": (annotated(gpu_memory="-1"), "gpu-memory: '-1' is not a whole number"),
    "fraction": ({"spec": required(above("7.5"))}, "Gt on 'cc' needs an integer, not '7.5'"),
    "beyond-64-bits": ({"spec": required(above("9" * 19))}, "needs an integer"),
    "gpus": (
        limits({"nvidia.com/gpu": "1000000000"}),
        "1,000,000,000 nvidia.com/gpu, over the limit of 4,096",
    ),
    "resources": (limits(dict.fromkeys(_KEYS, "1")), "resources, over the limit of 128"),
    "labels": ({"spec": {"nodeSelector": dict.fromkeys(_KEYS, "v")}}, "5,000 requirements on node labels"),
    "node-terms": ({"spec": required(*_NAMES)}, "4,097 node affinity terms"),
    "tolerations": ({"spec": {"tolerations": [{"key": key} for key in _KEYS[:257]]}}, " tolerations, over"),
    "pod-terms": ({"spec": {"affinity": {"podAntiAffinity": {REQUIRED: _TERMS}}}}, "129 pod affinity terms"),
    "spread": ({"spec": {"topologySpreadConstraints": _SPREAD}}, "129 topology spread constraints"),
}
# These fit a node whose label `cc` is 8.
SERVABLE = {
    "one-good-term": {"spec": required(above("7.5"), above("0" * 30 + "7"))},
    "preferred": {
        "spec": {"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": above("x")}]}}}
    },
    "huge-limit": {
        "spec": {"containers": [{"resources": {"requests": {"cpu": "1m"}, "limits": {"cpu": "1e100"}}}]}
    },
    "long-limit": {
        "spec": {"containers": [{"resources": {"requests": {"cpu": "1m"}, "limits": {"cpu": "1" * 99}}}]}
    },
    "devices": {"metadata": {"annotations": {"roadstead/devices": "all"}}},
}
