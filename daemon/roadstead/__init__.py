"""Roadstead, a cluster scheduler.

`roadstead.client`, `roadstead.plugins` and `roadstead.testing` are public and stable. Every other
module is internal and may change in any release.
"""

__version__ = "0.2.0"
