"""Internal. The daemon: drives the engine from a bus.

`daemon` keeps a link to the bus, and for as long as each link lasts, `term` runs the tasks that take
events in and send decisions out. They change `state` only under its lock.
"""
