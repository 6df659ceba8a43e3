"""What `explain` prints for people. Every line passes through `printable`."""

from collections.abc import Iterable

import typer

from roadstead.cli.layout import rounded
from roadstead.cli.lines import decision_line
from roadstead.cli.printing import say as _say
from roadstead.cli.printing import table as _table
from roadstead.explain import answers
from roadstead.explain.words import counted, listed

_MAX_HOLDERS = 5
_PLACES = {"inFlight": "in flight"}


def print_explanation(answer: answers.Explanation) -> None:
    _say(f"{answer.name}: {answer.state}. {answer.summary}", bold=True)
    if answer.eviction and answer.eviction.message:
        _say(f"Decision {answer.eviction.seq}, at {answer.eviction.at}: {answer.eviction.message}")
    if answer.priority is not None:
        asks = ", ".join(f"{name} {rounded(name, amount)}" for name, amount in answer.requests.items())
        _say(f"It has priority {answer.priority} and asks for {asks or 'nothing'}.")
    if queue := answer.queue:
        place = f"{_PLACES.get(queue.place, queue.place)}, after {counted(queue.attempts, 'attempt')}"
        _say(f"It is {place}{_position(queue.position, queue.ahead)}.")
    if answer.state == "waiting" and answer.node:
        _say(f"Room is held for it on {answer.node}.")
    if answer.start:
        _say(f"{answer.start.message[0].upper()}{answer.start.message[1:]}.")
    if answer.workload:
        _print_workload(answer.workload)
    if answer.nodes and answer.nodes.groups:
        _print_nodes(answer.nodes)
    _print_victims(answer.prospect.victims if answer.prospect else [])
    _print_fixes(answer)
    if answer.scores:
        _print_scores(answer.scores)
    wakes = [
        (
            f"{each.at:%Y-%m-%d %H:%M:%S}",
            each.event,
            each.subject,
            "replayed, as it was in flight" * each.replayed,
        )
        for each in answer.wakes
    ]
    _table(("Woken at (UTC)", "By", "", ""), wakes)
    _section("Decisions", map(decision_line, answer.decisions))


def print_dry_run(answer: answers.DryRun) -> None:
    fitting = sum(each.node is not None for each in answer.pods)
    victims = [victim for each in answer.pods for victim in each.victims]
    cost = f"evicting {counted(len(victims), 'pod')}" if victims else "evicting none"
    _say(f"{fitting:,} of {counted(len(answer.pods), 'pod')} would be placed, {cost}.", bold=True)
    if not answer.complete:
        _say("The time allowed ran out before the other pods were tried.")
    if answer.ignored:
        _say(f"Left out of the trial: {listed(answer.ignored)}.")
    rows = [(each.pod, each.node or "-", each.queue or "", each.message) for each in answer.pods]
    _table(("Pod", "Node", "Queue" * any(row[2] for row in rows), ""), rows)
    _print_victims(victims)
    if answer.explanation:
        typer.echo()
        print_explanation(answer.explanation)


def _print_workload(workload: answers.WorkloadState) -> None:
    queue = f" in the queue {workload.queue}" if workload.queue else ""
    size = f", of {counted(workload.size, 'pod')}," if workload.size > 1 else ""
    position = _position(workload.position, workload.ahead)
    _say(f"Its workload, {workload.kind} {workload.name}{size} is {workload.state}{queue}{position}.")
    for each in workload.shortfalls:
        name, flavor = each.resource, f" in flavor {each.flavor}" if each.flavor else ""
        short = f"{rounded(name, each.missing)} of the {rounded(name, each.wanted)} wanted"
        holders = [
            f"  {rounded(name, one.amount)} held by {one.name} (queue {one.queue}, priority {one.priority})"
            for one in each.holders[:_MAX_HOLDERS]
        ]
        _section(f"Quota for {name}{flavor} lacks {short}", holders or ["  no admitted workload holds any"])


def _print_nodes(survey: answers.NodeSurvey) -> None:
    lines = []
    for group in survey.groups:
        names = listed([each.node for each in group.examples], group.nodes)
        lines.append(f"  {counted(group.nodes, 'node')}: {names}")
        lines += [f"    - {reason}" for reason in group.reasons]
        lines += [f"      on {group.examples[0].node}, {detail}" for detail in group.examples[0].details]
    if survey.more_groups:
        lines.append(f"  and {counted(survey.more_groups, 'group')} more. In all:")
        lines += [f"    {counted(each.nodes, 'node')}: {each.reason}" for each in survey.blockers]
    _section(
        f"What stands in its way on {survey.total - survey.fitting:,} of {counted(survey.total, 'node')}",
        lines,
    )


def _print_fixes(answer: answers.Explanation) -> None:
    lines = []
    for number, fix in enumerate(answer.fixes, 1):
        cost = f", preempting {listed([each.pod for each in fix.victims])}" if fix.victims else ""
        lines.append(f"  {number}. {', and '.join(each.text for each in fix.changes)} -> {fix.node}{cost}")
    if not answer.complete:
        lines.append("  The time allowed ran out, so there may be others.")
    _section("Each of these was tried, and lets it run", lines)


def _print_scores(scores: answers.Scores) -> None:
    when = "at its Bind" if scores.when == "bound" else "if it were placed again now"
    plugins = dict.fromkeys(name for each in scores.nodes for name in each.plugins)
    rows = [(name, *(str(each.plugins.get(name, "")) for each in scores.nodes)) for name in plugins]
    rows += [("Total", *(str(each.total) for each in scores.nodes))]
    rows += [("Rank", *(f"{each.rank}{' (chosen)' * each.chosen}" for each in scores.nodes))]
    if scores.nodes:
        _say(f"Scores {when}, among the {counted(scores.fitting, 'node')} that fit", bold=True, spaced=True)
        _table(("", *(each.node for each in scores.nodes)), rows, spaced=False)


def _print_victims(victims: list[answers.Victim]) -> None:
    rows = [(each.pod, each.node, str(each.priority), each.reason) for each in victims]
    _table(("Would be evicted", "Node", "Priority", "Rule"), rows)


def _position(position: int | None, ahead: list[str]) -> str:
    if position is None:
        return ""
    return f", at position {position:,}" + (f", behind {listed(ahead[::-1], position - 1)}" if ahead else "")


def _section(title: str, lines: Iterable[str]) -> None:
    if lines := list(lines):
        _say(title, bold=True, spaced=True)
        for line in lines:
            _say(line)
