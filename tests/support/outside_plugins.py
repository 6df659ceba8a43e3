"""Lets a test name a class that it has just written, as a user names one: `module:Class`."""

from roadstead.testing import Scenario


def named(plugin, **settings):
    globals()[plugin.__name__] = plugin
    return {"name": f"{__name__}:{plugin.__name__}", **settings}


def scenario_with(*plugins, objects=(), **options):
    listed = [named(each) if isinstance(each, type) else each for each in plugins]
    scenario = Scenario({"profiles": [{"plugins": listed}], "queue": {"flushAfterSeconds": 0}}, **options)
    scenario.add(*objects)
    return scenario
