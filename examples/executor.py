"""An executor on a plain AMQP client. After `roadstead declare`: python executor.py AMQP_URL CLUSTER FILE"""

import json
import sys
import uuid

import pika

url, cluster, path = sys.argv[1:]
with open(path) as lines:  # noqa: PTH123 - one Node or Pod a line
    objects = [json.loads(line) for line in lines]
pods = {f"default/{each['metadata']['name']}": each for each in objects if each["kind"] == "Pod"}
channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
channel.confirm_delivery()
channel.basic_qos(prefetch_count=256)


def send(*events):
    properties = pika.BasicProperties(delivery_mode=2, message_id=uuid.uuid4().hex)
    body = "\n".join(map(json.dumps, events))
    channel.basic_publish("roadstead", f"{cluster}.events", body, properties, mandatory=True)


def relist():
    name = uuid.uuid4().hex
    send({"type": "RELIST", "id": name, "kinds": ["Node", "Pod"]}, *objects, {"type": "SYNCED", "id": name})
    return name


awaited = relist()
for delivery, _, body in channel.consume(f"roadstead.{cluster}.decisions"):
    for decision in map(json.loads, body.splitlines()):
        if decision["type"] == "Resync":
            awaited = relist()
        elif decision["type"] == "Unschedulable":  # A note, which is never sent again.
            print(decision["pod"], decision["message"], file=sys.stderr)
        elif awaited:  # A command from before our own Synced comes again after it, if it still holds.
            awaited = None if decision.get("id") == awaited else awaited
        elif decision["type"] in ("Bind", "Evict") and (pod := pods.get(decision["pod"])):
            print(decision["type"], decision["pod"], decision["node"], flush=True)  # Start or stop it here.
            pod["spec"].setdefault("nodeName", decision["node"])
            if decision["type"] == "Evict":
                objects.remove(pods.pop(decision["pod"]))
            send({"type": "MODIFIED" if decision["type"] == "Bind" else "DELETED", "object": pod})
    channel.basic_ack(delivery.delivery_tag)
