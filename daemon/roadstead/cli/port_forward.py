"""Reaches the daemon in a cluster through the user's own kubectl, so that every kubeconfig works."""

import asyncio
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from roadstead.cli.kubernetes import kubernetes_errors, require_extra
from roadstead.cli.options import FAILED, fail

# The chart fixes these, whatever the release is called.
_NAME, _PORT = "roadstead", 9470
_HOLDER = re.compile(rf"({_NAME}-\d+)_\w+")
_FORWARDING = re.compile(r"Forwarding from (127\.0\.0\.1:\d+) ")


class Kubectl(NamedTuple):
    """Its own errors and prompts go straight to the terminal."""

    kubeconfig: Path | None
    context: str | None

    def own_namespace(self) -> str:
        return self._output("config", "view", "--minify", "--output=jsonpath={..namespace}") or "default"

    def leader_in(self, namespace: str) -> str | None:
        """The pod of the one process that leads. None if a bridge holds the Lease, or nobody does."""
        fields = "--ignore-not-found", "--output=jsonpath={.spec.holderIdentity}"
        holder = _HOLDER.fullmatch(self._output(f"--namespace={namespace}", "get", "lease", _NAME, *fields))
        return holder[1] if holder else None

    def bearer_token(self) -> str | None:
        """The user's own, unless they log in with a certificate or a password."""
        require_extra("the plugin")
        from roadstead.bridge.credentials import Credentials

        with kubernetes_errors():
            access = asyncio.run(Credentials(self.kubeconfig, self.context).current())
        scheme, _, token = dict(access.headers).get("Authorization", "").partition(" ")
        return token if scheme == "Bearer" else None

    @contextmanager
    def forwarded(self, namespace: str, pod: str | None) -> Iterator[str]:
        """Gives the address on loopback. With no pod, kubectl picks one of the Service's."""
        target = f"pod/{pod}" if pod else f"service/{_NAME}"
        arguments = f"--namespace={namespace}", "port-forward", "--address=127.0.0.1", target, f":{_PORT}"
        with subprocess.Popen(self._command(*arguments), stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout is not None
                if (found := next(filter(None, map(_FORWARDING.match, process.stdout)), None)) is None:
                    hint = "--installed-in names another"
                    fail(f"cannot forward a port to {target} in the namespace {namespace}; {hint}", FAILED)
                yield found[1]
            finally:
                process.terminate()

    def _output(self, *arguments: str) -> str:
        done = subprocess.run(self._command(*arguments), stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            fail(f"this failed: kubectl {' '.join(arguments)}", FAILED)
        return done.stdout.strip()

    def _command(self, *arguments: str) -> list[str]:
        if (program := shutil.which("kubectl")) is None:
            fail("kubectl is not on the PATH; to ask a daemon without it, give --http")
        given = {"kubeconfig": self.kubeconfig and os.fspath(self.kubeconfig), "context": self.context}
        return [program, *(f"--{flag}={value}" for flag, value in given.items() if value), *arguments]
