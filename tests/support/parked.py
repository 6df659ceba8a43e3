"""The twin of the workloads' hints: it tries everything that is parked, and so needs none."""

from roadstead.queueing.entry import Place
from roadstead.workloads.denials import Cause, Denial


def overlooked(engine):
    """The parked workloads that an attempt would admit or evict for, and that nothing is about to try."""
    quota = engine.quota
    if quota.is_stale or quota.store.blocks_admission:
        return []
    found = []
    for leaf in quota.cache.leaves.values():
        entries = [leaf.pending.first()] if leaf.pending.is_strict else leaf.pending.entries.values()
        for entry in filter(None, entries if leaf.is_active else ()):
            if _is_parked(engine, leaf, entry):
                result = engine.view.attempt(entry.workload)
                if not isinstance(result, Denial) and (result.victims or not result.waits):
                    found.append(entry.workload.key)
    return found


def _is_parked(engine, leaf, entry):
    reported = entry.workload.status.reported
    if (
        reported
        and reported.cause == Cause.QuotaHeld.name
        and any(one.pending.is_strict for one in leaf.tree.leaves)
    ):
        # An attempt on its own does not know what the first of a strict queue holds back.
        return False
    if entry.place is Place.BEHIND:
        return leaf.tree not in engine.quota.cache.awake and not engine.has_work
    is_due = leaf.tree in engine.quota.cache.awake and engine.quota.hints.is_due(entry)
    return entry.place is Place.UNSCHEDULABLE and not is_due
