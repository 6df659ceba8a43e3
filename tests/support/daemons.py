"""The `roadstead` command as a real process, and a plain AMQP client to talk to it."""

import json
import os
import resource
import signal
import subprocess
import sys
import urllib.error
import urllib.request
import uuid
import warnings
from collections import defaultdict
from contextlib import closing
from http.client import HTTPConnection

import pika

from tests.support.programs import is_listening, reserved_port, wait_until

ROADSTEAD = [sys.executable, "-m", "roadstead"]


def roadstead(*arguments, stdin="", environment=None):
    command = [*ROADSTEAD, *map(str, arguments)]
    environment = os.environ | (environment or {})
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env=environment, check=False)


def timed_replay(*arguments, stdin=None):
    """The decisions as JSON Lines, and the CPU seconds that the process took."""
    command = [*ROADSTEAD, "replay", *arguments, "--output", "json"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, input=stdin, capture_output=True, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def lines_of(events):
    return "".join(json.dumps(event) + "\n" for event in events)


class DaemonProcess:
    """`roadstead run`, with its files in `folder`. It can be started again after it has ended."""

    def __init__(self, folder, url, cluster, *flags, environment=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.port = reserved_port()
        self.process = None
        self._log = folder / "log"
        self._environment = os.environ | (environment or {})
        self._command = [*ROADSTEAD, "run", "--amqp-url", url, "--cluster", cluster]
        self.state_dir = folder / "state"
        self._command += ["--state-dir", self.state_dir, "--http", f"127.0.0.1:{self.port}", *map(str, flags)]

    def launch(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stderr=log, env=self._environment)
        return self

    def start(self):
        self.launch().wait_until_ready()
        return self

    def wait_until_ready(self):
        wait_until(lambda: self.process.poll() is not None or self.get("/readyz")[0] == 200, self.log)
        assert self.process.poll() is None, self.log()

    def stop(self, number=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(number)
        return self.process.wait(60)

    def kill(self):
        return self.stop(signal.SIGKILL)

    def log(self):
        return self._log.read_text()

    def get(self, path, token=None, body=None):
        """The status, which is None while nothing listens, and the body."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.addheaders = [("Authorization", f"Bearer {token}")] if token else []
        try:
            with direct.open(f"http://127.0.0.1:{self.port}{path}", body, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, prefix):
        """The sum of the samples whose line starts with `prefix`."""
        lines = self.get("/metrics")[1].splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(prefix))

    def wait_for_metric(self, prefix, value):
        wait_until(lambda: self.metric(prefix) == value, lambda: f"{prefix} = {value}:\n{self.log()}")


class Peer:
    """A producer and a consumer with none of the product's code."""

    def __init__(self, url, cluster):
        self.cluster = cluster
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.connection = pika.BlockingConnection(pika.URLParameters(f"{url}?heartbeat=0"))
        self.channel = self.connection.channel()
        self.channel.confirm_delivery()
        self.messages, self.taken = defaultdict(list), defaultdict(list)
        self._consumers = {}

    def send(self, *events, message_id=None):
        self.send_body(lines_of(events), message_id or uuid.uuid4().hex)

    def send_body(self, body, message_id):
        properties = pika.BasicProperties(delivery_mode=2, message_id=message_id)
        self.channel.basic_publish("roadstead", f"{self.cluster}.events", body, properties, mandatory=True)

    def take(self, route="decisions"):
        """Empties the queue, and returns all that has been taken from it so far."""
        queue = f"roadstead.{self.cluster}.{route}"

        def keep(channel, delivery, properties, body):
            self.messages[route].append((properties, body))
            self.taken[route] += map(json.loads, body.splitlines())
            channel.basic_ack(delivery.delivery_tag)

        if route not in self._consumers:
            self._consumers[route] = self.channel.basic_consume(queue, keep)
        while self.channel.queue_declare(queue, passive=True).method.message_count:
            self.connection.process_data_events(0.01)
        self.connection.process_data_events(0.02)
        return self.taken[route]

    def take_at_least(self, count, route="decisions"):
        """`take` can return while a message is on its way."""
        wait_until(
            lambda: len(self.take(route)) >= count, lambda: f"{count} among {self.taken[route][-20:]}", 60
        )
        return self.taken[route]

    def wait_for(self, route="decisions", **fields):
        def first_match():
            return next((each for each in self.take(route) if fields.items() <= each.items()), None)

        return wait_until(first_match, lambda: f"{fields} among {self.taken[route][-20:]}", 60)


class PipedDaemon:
    """`roadstead run` with events on its standard input. Leaving the block kills it."""

    def __init__(self, *flags, port=None, environment=None, stdout=subprocess.DEVNULL):
        self.port = port or reserved_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}/"
        command = [*ROADSTEAD, "run", "--bus", "stdio", "--http", self.address, "--log-level=error", *flags]
        environment = os.environ | (environment or {})
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=stdout, env=environment, text=True
        )

    def __enter__(self):
        wait_until(lambda: is_listening(self.port) and not self._is_recovering(), "the daemon to start")
        return self

    def _is_recovering(self):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().read() == b"recovering\n"

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def send(self, events):
        self.process.stdin.write(lines_of(events))
        self.process.stdin.flush()
