"""Internal. Joins a Kubernetes API server to the scheduler.

`mirror` turns the API server's objects into events. `live` publishes them and hands decisions to
`executor`, while `shadow` feeds them to an engine of its own and writes nothing.
"""
