"""Test a scheduling policy with pytest: no broker, no cluster and no waiting. This package is public."""

from roadstead.testing._manifests import manifest, node, pod
from roadstead.testing._scenario import Scenario

__all__ = ["Scenario", "manifest", "node", "pod"]
