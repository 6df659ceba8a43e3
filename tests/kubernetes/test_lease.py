import json

import anyio

from roadstead.bridge.api import Reply
from roadstead.bridge.lease import Election


class OneLease:
    """An API server that stores a write at once, and may be slow to say so."""

    def __init__(self):
        self.lease = {"metadata": {"resourceVersion": 0}, "spec": {}}
        self.on_write = lambda: None

    async def request(self, method, _path, body=None, **_):
        if method == "PUT":
            if body["metadata"] != self.lease["metadata"]:
                return Reply(409, b"{}")
            self.lease = body | {"metadata": {"resourceVersion": body["metadata"]["resourceVersion"] + 1}}
            self.on_write()
        await anyio.lowlevel.checkpoint()
        return Reply(200, json.dumps(self.lease).encode())


def test_a_leader_that_is_stopped_during_a_renewal_still_gives_its_lease_up():
    async def lead():
        election = Election(api, "roadstead/roadstead", 3)
        await election.win()
        with anyio.CancelScope() as term:
            api.on_write = term.cancel
            await election.keep()
        await election.resign()

    api = OneLease()
    anyio.run(lead)
    assert api.lease["spec"]["holderIdentity"] == ""
