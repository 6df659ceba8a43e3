"""A throw-away RabbitMQ on loopback, of one node or several."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.programs import find_program, is_listening, reserved_port, wait_until

# Without the first three, Erlang's schedulers spin while they wait for work.
ERLANG_FLAGS = "+sbwt none +sbwtdcpu none +sbwtdio none +S 2:2"


class Broker:
    """One node. Its data outlives `kill`, so it can be started again."""

    def __init__(self, program, home, name, shared_environment, config):
        self._program = program
        self._folder = folder = home / name
        self._process = None
        self.port = reserved_port()
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}/"
        folder.mkdir()
        (folder / "plugins").write_text("[].\n")
        (folder / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 127.0.0.1:{self.port}\n{config}\n")
        self._environment = shared_environment | {
            "RABBITMQ_NODENAME": f"{name}@localhost",
            "RABBITMQ_DIST_PORT": str(reserved_port()),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "none"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_PID_FILE": str(folder / "pid"),
        }

    @property
    def pid(self):
        """Of the Erlang machine; the process that was started is only a shell around it."""
        return int((self._folder / "pid").read_text())

    @property
    def is_running(self):
        return self._process is not None and self._process.poll() is None

    def log(self):
        """Since the latest launch."""
        return (self._folder / "output").read_text(errors="replace")

    def launch(self):
        with (self._folder / "output").open("wb") as output:
            self._process = subprocess.Popen(
                [self._program],
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def wait_until_up(self):
        # It listens before it has finished starting, and can still fail then.
        wait_until(lambda: not self.is_running or "Server startup complete" in self.log(), "RabbitMQ", 240)
        assert self.is_running, self.log()[-3000:]

    def start(self):
        self.launch()
        self.wait_until_up()

    def control(self, *arguments):
        command = [shutil.which("rabbitmqctl", path=self._environment["PATH"]), *arguments]
        # The tool is an Erlang node too, and needs a port of its own.
        port = str(reserved_port())
        ports = {"RABBITMQ_CTL_DIST_PORT_MIN": port, "RABBITMQ_CTL_DIST_PORT_MAX": port}
        subprocess.run(command, env=self._environment | ports, check=True, capture_output=True)

    def kill(self):
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None
            wait_until(lambda: not is_listening(self.port), "RabbitMQ to die")


@contextmanager
def brokers(count=1, config=""):
    """Yields a list of running nodes, which form one cluster. `config` is added to rabbitmq.conf."""
    program = find_program("rabbitmq-server", "rabbitmq-server=4.2")
    path = f"{os.environ['PATH']}:{program.parent}"
    names = [f"n{index}" for index in range(1, count + 1)]
    if count > 1:
        config += "\nnet_ticktime = 10\ncluster_formation.peer_discovery_backend = classic_config\n"
        for index, name in enumerate(names, 1):
            config += f"cluster_formation.classic_config.nodes.{index} = {name}@localhost\n"
    with (
        tempfile.TemporaryDirectory(prefix="rabbitmq-", ignore_cleanup_errors=True) as folder,
        ExitStack() as stack,
    ):
        home, epmd_port = Path(folder), reserved_port()
        (home / ".erlang.cookie").write_text(secrets.token_hex(16))
        (home / ".erlang.cookie").chmod(0o400)
        environment = {
            "PATH": path,
            "HOME": folder,
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": str(epmd_port),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": ERLANG_FLAGS,
        }
        # Distributions keep Erlang's programs apart from RabbitMQ's.
        epmd = subprocess.Popen([shutil.which("epmd", path=path)], env=environment, stderr=subprocess.DEVNULL)
        stack.callback(epmd.wait)
        stack.callback(epmd.kill)
        wait_until(lambda: is_listening(epmd_port), "epmd")
        nodes = [Broker(program, home, name, environment, config) for name in names]
        for node in nodes:
            stack.callback(node.kill)
            node.launch()
        for node in nodes:
            node.wait_until_up()
        yield nodes
