"""How a feature joins the simulation: a file in `features/` with a subclass of Feature."""

import importlib
import pkgutil
from pathlib import Path


class RefusalError(Exception):
    pass


class BreakOffError(Exception):
    """The executor dies here, and its successor relists."""


class Feature:
    """One instance lives for one seed. Draw all chances from `self.rng`, and fail with `assert`."""

    # The share of seeds that it takes part in.
    share = 0.5
    # The names of features that it cannot share a seed with.
    excludes = ()
    # For features that it should meet more often than chance has it, the share of its own seeds.
    brings = ()
    # The names of all the features of this seed.
    company = frozenset()

    def __init__(self, rng):
        self.rng = rng

    def settings(self):
        """Top-level keys of the configuration file."""
        return {}

    def populate(self, world):
        """Put objects into the world before the first nodes and pods."""

    def shape_node(self, world, node):
        """Change a new node's manifest in place."""

    def shape_pod(self, world, pod):
        """Change a new pod's manifest in place."""

    def act(self, world):
        """Change the world. It is called about as often as a pod arrives."""

    def carry_out(self, world, decision):
        """Sees each decision that the executor does not skip, before it is carried out or refused."""

    def observe(self, world, change, manifest):
        """Sees each change to an object, as a controller would. It must not change the world at once."""

    def prepare_bind(self, world, decision):
        """The executor's writes before a Binding. It may raise RefusalError or BreakOffError."""

    def undo_bind(self, world, decision):
        """The Bind is being refused."""

    def wind_down(self, world):
        """The faults are over: do whatever is needed for the world to come to rest."""

    def check(self, run):
        """The world is at rest. `run` has `world`, `decisions`, `rejections`, `engine` and `faults`."""

    def check_journals(self, run):
        """As `check`, for what needs the journals replayed."""


def discover():
    """By name, which is that of the file."""
    found = {}
    for module in pkgutil.iter_modules([str(Path(__file__).with_name("features"))]):
        members = vars(importlib.import_module(f"tests.simulation.features.{module.name}")).values()
        [found[module.name]] = [
            each for each in members if isinstance(each, type) and Feature in each.__bases__
        ]
    return found
