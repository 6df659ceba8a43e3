"""Exits with status 0 if the daemon in this container answers. A broker that is down is no reason to fail."""

import http.client
import os
import sys

host, _, port = os.environ["ROADSTEAD_HTTP"].rpartition(":")
host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "::1"}.get(host, host.strip("[]"))
try:
    connection = http.client.HTTPConnection(host, int(port), timeout=8)
    connection.request("GET", "/healthz")
    sys.exit(connection.getresponse().status != 200)
except (OSError, ValueError) as error:
    sys.exit(f"no answer: {error}")
