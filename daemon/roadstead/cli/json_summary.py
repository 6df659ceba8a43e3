"""What `roadstead replay --output json-summary` prints. Its fields are public."""

from collections.abc import Sequence
from typing import Any

import msgspec

from roadstead.replay.comparison import Side, compare_pods
from roadstead.replay.overrides import Override
from roadstead.replay.tally import Fate
from roadstead.wire.times import spell_time, within_calendar

Json = dict[str, Any]


def summary_as_json(sides: Sequence[Side], overrides: Sequence[Override]) -> bytes:
    changed, moved = compare_pods(sides[0].totals, sides[1].totals) if len(sides) > 1 else ([], [])
    pods = [
        {
            "pod": each.pod,
            "waitChangeSeconds": each.wait_change_ms / 1000,
            "before": _fate(each.before),
            "after": _fate(each.after),
        }
        for each in (*changed, *moved)
    ]
    return msgspec.json.encode({"runs": list(map(_run, sides)), "overrides": overrides, "pods": pods})


def _run(side: Side) -> Json:
    run, nodes = side.totals, side.totals.nodes_in_use
    return {
        "name": side.name,
        "start": spell_time(run.start_ms),
        "end": spell_time(within_calendar(run.start_ms + run.span_ms)),
        "podsPlaced": len(run.binds),
        "podsWaiting": sum(map(len, run.waiting.values())),
        "podsEvicted": len(run.evictions),
        "suspendedJobsWaiting": len(run.job_fates),
        "medianWaitSeconds": run.wait_ms(50) / 1000,
        "p95WaitSeconds": run.wait_ms(95) / 1000,
        "longestWaitSeconds": run.wait_ms(100) / 1000,
        "nodesInUse": {"end": nodes.last, "mean": nodes.mean, "peak": nodes.peak},
        "queues": run.queues,
    }


def _fate(fate: Fate | None) -> Json | None:
    if fate is None:
        return None
    return {"outcome": fate.outcome, "node": fate.node or None, "waitSeconds": fate.wait_ms / 1000}
