import base64
import gzip
import io
import json
import zipfile

import msgspec
import pytest
import yaml

from roadstead.wire import decode_value

CONTAINER = {"name": "main", "env": [{"name": "PASSWORD", "value": "hunter2"}]}
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [CONTAINER]}}
CLASS = {"kind": "StorageClass", "metadata": {"name": "fast"}, "parameters": {"key": "hunter2"}}


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("original", text)
    return buffer.getvalue()


FORMS = {
    "json": json.dumps,
    "indented": lambda document: json.dumps(document, indent=2),
    "yaml": yaml.safe_dump,
    "json in json": lambda document: json.dumps({"last": json.dumps(document, indent=1)}),
    "yaml in json": lambda document: json.dumps([yaml.safe_dump(document)]),
    "base64": lambda document: base64.encodebytes(yaml.safe_dump(document).encode()).decode(),
    "gzip": lambda document: (
        base64.b64encode(gzip.compress(json.dumps(document).encode())).decode().rstrip("=")
    ),
    "zip": lambda document: base64.b64encode(zipped(json.dumps(document))).decode(),
}


def decoded_annotations(annotations, priority):
    pod = {
        "kind": "Pod",
        "metadata": {"name": "p", "annotations": annotations},
        "spec": {"priority": priority},
    }
    [event] = msgspec.to_builtins(decode_value(pod))
    return event.get("excerpt", event)["object"]["metadata"]["annotations"]


@pytest.mark.parametrize("form", FORMS)
def test_a_copy_is_dropped_under_any_key_even_from_a_rejected_event(form):
    copies = [POD, POD["spec"], CONTAINER, CLASS, {"kind": "Secret", "stringData": {"key": "hunter2"}}]
    annotations = {f"example.com/{index}": FORMS[form](copy) for index, copy in enumerate(copies)}
    for priority in (1, "unreadable"):
        assert decoded_annotations(annotations | {"team": "a"}, priority) == {"team": "a"}


def test_what_only_resembles_a_manifest_is_kept():
    selector = {"kind": "gpu", "env": "prod", "example.com/spec": "a100", "data": "local"}
    annotations = {
        "yunikorn.apache.org/task-groups": json.dumps(
            [{"name": "a", "minMember": 2, "nodeSelector": selector}]
        ),
        "owner": json.dumps({"apiVersion": "v1", "kind": "Service", "name": "web"}),
        "sidecar.istio.io/status": json.dumps({"containers": ["istio-proxy"]}),
        "checksum/config": "0123456789abcdef" * 4,
        "note": "kind: reminder. The spec: not ready, ask for data: soon",
        "odd-length": "a" * 21,
    }
    for priority in (1, "unreadable"):
        assert decoded_annotations(annotations, priority) == annotations
