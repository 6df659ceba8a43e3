import asyncio
import json
import subprocess
import zlib

import pytest

from roadstead.client import connect
from roadstead.journal.frames import read_frames
from tests.support.daemons import Peer, lines_of, roadstead
from tests.support.programs import find_program, reserved_port, wait_until
from tests.support.rabbitmq import brokers
from tests.support.workloads import node, pod

SECRET = "hunter2"


def with_secrets(name, **spec):
    manifest = pod(name, "web", **spec)
    secrets = {"env": [{"name": "KEY", "value": SECRET}], "command": [SECRET], "args": [f"--key={SECRET}"]}
    manifest["spec"]["containers"][0] |= secrets
    manifest["spec"]["initContainers"] = [{"name": "init", **secrets}]
    manifest["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/last-applied-configuration": SECRET,
        "kapp.k14s.io/original": json.dumps(manifest),
    }
    return manifest


def around(kind, api_version, template):
    metadata = template["metadata"]
    spec = {"template": {"metadata": metadata, "spec": template["spec"]}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def test_a_planted_secret_reaches_no_journal_log_or_rejection(make_daemon, peer, cluster):
    pods = [
        with_secrets("good"),
        with_secrets("mistyped", priority="high"),
        with_secrets("greedy", cpu="lots"),
    ]
    events = [
        node(0),
        *pods,
        *(around(*kind, each) for kind in [("Job", "batch/v1"), ("ReplicaSet", "apps/v1")] for each in pods),
        {"kind": "Secret", "metadata": {"name": "token"}, "stringData": {"key": SECRET}},
        {"type": "MISSPELT", "object": with_secrets("misspelt")},
        {"type": "REFUSED", "object": with_secrets("misplaced")},
    ]
    daemon = make_daemon("--journal", "stream").start()
    peer.send_body(lines_of(events) + json.dumps(with_secrets("torn"))[:-5], "m")
    peer.wait_for(type="Bind", pod="default/good")
    peer.wait_for("rejected", line=len(events) + 1)
    assert daemon.stop() == 0
    assert daemon.start().stop() == 0

    files = list(daemon.state_dir.glob("journal/0*"))
    stored = [
        zlib.decompress(payload) if path.suffix == ".snapshot" else payload
        for path in files
        for payload in read_frames(path, may_be_open=True).payloads
    ]
    places = {
        "journal": b"".join(stored).decode(),
        "rejected": json.dumps(peer.take("rejected")),
        "log": daemon.log(),
    }
    assert all("greedy" in places[name] for name in ("journal", "rejected"))
    assert [name for name, text in places.items() if SECRET in text] == []


def test_neither_the_client_nor_send_gives_the_broker_a_copy_of_a_manifest(broker, peer, cluster, tmp_path):
    plain = pod("web", "web")
    plain["metadata"]["annotations"] = with_secrets("web")["metadata"]["annotations"] | {"team": "kept"}
    manifests = [plain, {"apiVersion": "v1", "kind": "List", "items": [around("Job", "batch/v1", plain)]}]

    async def send():
        async with connect(broker.url, cluster=cluster) as client:
            await client.send(manifests)

    asyncio.run(send())
    (path := tmp_path / "pod.json").write_text(json.dumps(plain))
    assert roadstead("send", path, "--amqp-url", broker.url, "--cluster", cluster).returncode == 0
    wait_until(lambda: json.dumps(peer.take("events")).count("kept") == 4, "every annotation")
    assert SECRET not in json.dumps(peer.take("events"))
    assert SECRET in json.dumps(plain), "the caller's dictionary was changed"


@pytest.mark.parametrize("place", ["file", "environment"])
def test_the_password_can_stay_out_of_the_url(broker, cluster, tmp_path, place):
    (tmp_path / "password").write_text("guest\n")
    flags = ["--amqp-password-file", tmp_path / "password"] if place == "file" else []
    environment = {} if flags else {"ROADSTEAD_AMQP_PASSWORD": "guest"}
    url = broker.url.replace(":guest", ":wrong")
    result = roadstead("declare", "--amqp-url", url, "--cluster", cluster, *flags, environment=environment)
    assert result.returncode == 0, result.stderr


def make_certificate(folder, name, signer=None):
    command = [
        find_program("openssl", "openssl"),
        "req",
        "-x509",
        "-days",
        "1",
        "-subj",
        f"/CN={name}",
        "-nodes",
    ]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    if signer:
        command += [
            "-CA",
            f"{signer}.pem",
            "-CAkey",
            f"{signer}.key",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    else:
        command += ["-addext", "keyUsage=keyCertSign"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def test_amqps_with_a_private_authority_and_a_client_certificate(make_daemon, cluster, tmp_path):
    for name, signer in [("ca", None), ("stranger", None), ("broker", "ca"), ("client", "ca")]:
        make_certificate(tmp_path, name, signer)
    port = reserved_port()
    config = f"""
listeners.ssl.1 = 127.0.0.1:{port}
ssl_options.cacertfile = {tmp_path}/ca.pem
ssl_options.certfile = {tmp_path}/broker.pem
ssl_options.keyfile = {tmp_path}/broker.key
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
"""
    trusting = f"amqps://guest:guest@127.0.0.1:{port}/?cafile={tmp_path}"
    identity = f"&certfile={tmp_path}/client.pem&keyfile={tmp_path}/client.key"
    with brokers(config=config) as [broker]:
        daemon = make_daemon(url=f"{trusting}/ca.pem{identity}").start()
        (peer := Peer(broker.url, cluster)).send(node(0), pod("web", "web"))
        peer.wait_for(type="Bind")
        wait_until(lambda: "amqps://127.0.0.1" in daemon.log(), daemon.log)

        assert roadstead("declare", "--amqp-url", f"{trusting}/ca.pem").returncode == 1
        distrust = roadstead("declare", "--amqp-url", f"{trusting}/stranger.pem{identity}")
        assert distrust.returncode == 2
        assert "certificate" in distrust.stderr
