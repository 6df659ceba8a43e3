"""What `roadstead replay --report` writes: one page that holds its data, styles and scripts."""

import json
from base64 import b64encode
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from string import Template
from typing import Any

from roadstead.cli.options import fail
from roadstead.cli.summaries import QUEUE_COLUMNS, cells_of, figures_of, file_names, nodes_of, queue_rows
from roadstead.explain.words import counted
from roadstead.replay.comparison import Side, compare_pods
from roadstead.replay.history import Peaks, RunHistory
from roadstead.replay.overrides import Override
from roadstead.replay.tally import RunTotals
from roadstead.web.page import asset

Json = dict[str, Any]

_MAX_ROWS = 100
_MAX_REASONS = 10
_MAX_NAMES = 3
_WAIT_BOUNDS_SECONDS = (0, 1, 10, 60, 600, 3600, 86400)


def write_report(
    path: Path, inputs: Sequence[Path], sides: Sequence[Side], overrides: Sequence[Override]
) -> None:
    """Takes one run, or a baseline and then the run."""
    runs = [side.totals for side in sides]
    resources = sorted({resource for run in runs for resource in run.utilisation})
    changed, moved = compare_pods(runs[0], runs[1]) if len(runs) > 1 else ([], [])
    report = {
        "inputs": file_names(inputs),
        "start": runs[-1].start_ms / 1000,
        "waitBounds": _WAIT_BOUNDS_SECONDS,
        "resources": resources,
        "overrides": list(map(asdict, overrides)),
        "runs": [{"name": side.name, **_describe(side.totals, resources)} for side in sides],
        "queues": {"columns": QUEUE_COLUMNS, "rows": queue_rows(runs)},
        "changed": _first(list(map(cells_of, changed)), _MAX_ROWS),
        "moved": _first(list(map(nodes_of, moved)), _MAX_ROWS),
    }
    style = asset("style.css") + asset("report.css")
    script = "".join(map(asset, ("elements.js", "chart.js", "report.js")))
    page = Template(asset("report.html")).substitute(
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        # With no `<` in it, no name can end the element that holds it.
        data=json.dumps(report).replace("<", "\\u003c"),
    )
    try:
        path.write_bytes(page.encode())
    except OSError as error:
        fail(f"{path}: {(error.strerror or str(error)).lower()}")


def _describe(run: RunTotals, resources: list[str]) -> Json:
    assert isinstance(run, RunHistory)
    waits = Counter(bisect_left(_WAIT_BOUNDS_SECONDS, wait_ms / 1000) for wait_ms in run.waits_ms)
    reasons = [(reason, len(pods), run.reason_ms[reason] / 1000) for reason, pods in run.reason_pods.items()]
    reasons.sort(key=lambda row: (-row[2], -row[1], row[0]))
    evictions = [
        (each.pod, datetime.fromisoformat(each.at).timestamp(), each.node, each.reason, each.beneficiary)
        for each in run.evictions.values()
    ]
    groups = [
        (names, noun, reason)
        for noun, by_reason in (("pod", run.waiting), ("job", run.waiting_jobs))
        for reason, names in by_reason.items()
    ]
    groups.sort(key=lambda group: -len(group[0]))
    waiting = [(counted(len(names), noun), names[:_MAX_NAMES], reason) for names, noun, reason in groups]
    return {
        "seconds": run.span_ms / 1000,
        "nodes": len(run.engine.cluster.nodes),
        "figures": figures_of(run, resources),
        "depth": _points(run.depth, run.span_ms),
        "shares": {resource: _points(peaks, run.span_ms) for resource, peaks in run.shares.items()},
        "waits": [waits[band] for band in range(len(_WAIT_BOUNDS_SECONDS) + 1)],
        "reasons": _first(reasons, _MAX_REASONS),
        "evictionReasons": Counter(each.reason for each in run.evictions.values()).most_common(),
        "evictions": _first(evictions, _MAX_ROWS),
        "waiting": _first(waiting, _MAX_REASONS),
    }


def _points(peaks: Peaks, span_ms: int) -> list[tuple[float, float]]:
    """Seconds and value, wherever the value changes and at the end."""
    values = peaks.values
    changes = (step for step, value in enumerate(values) if not step or value != values[step - 1])
    return [*((step * peaks.step_ms / 1000, values[step]) for step in changes), (span_ms / 1000, peaks.last)]


def _first(rows: Sequence[object], most: int) -> Json:
    return {"rows": rows[:most], "total": len(rows)}


def _hash(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()
