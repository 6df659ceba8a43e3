"""Roadstead, a cluster scheduler.

What the manual shows of `roadstead.client`, `roadstead.plugins` and `roadstead.testing` is stable. All else
may change in any release.
"""

__version__ = "0.2.0"
