"""A client for producers and executors. This module is public and stable.

async with connect("amqp://localhost/") as client:
    await client.send([node, pod])
    async for decisions in client.decisions():
        ...
"""

from roadstead.bus import BusError
from roadstead.client._client import Client, Sendable, connect

__all__ = ["BusError", "Client", "Sendable", "connect"]
