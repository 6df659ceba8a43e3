import os


def seeds_or(usual):
    """Those that SEEDS names in the environment, as `7` or `0:500`."""
    first, _, stop = os.environ.get("SEEDS", usual).partition(":")
    return range(int(first), int(stop or int(first) + 1))
