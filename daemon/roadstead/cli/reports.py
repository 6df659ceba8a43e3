"""What `explain` prints for people. Every line passes through `printable`."""

from collections.abc import Iterable

import typer

from roadstead.cli.layout import rounded
from roadstead.cli.lines import decision_line
from roadstead.cli.printing import say, table
from roadstead.explain import answers
from roadstead.explain.words import counted, listed, sentence, spell_position

_MAX_HOLDERS = 5
_DOINGS = {
    "active": "is queued for its turn",
    "inFlight": "the latest is still in flight",
    "backoff": "is in backoff before the next",
    "parked": "is parked until something changes that may help it",
    "gated": "gets none while it has scheduling gates",
}


def print_explanation(answer: answers.Explanation, state: str = "") -> None:
    say(f"{answer.name}: {state or answer.state}. {answer.summary}", bold=True)
    if answer.eviction and answer.eviction.message:
        say(f"Decision {answer.eviction.seq}, at {answer.eviction.at}: {answer.eviction.message}")
    if answer.priority is not None:
        asks = ", ".join(f"{name} {rounded(name, amount)}" for name, amount in answer.requests.items())
        say(f"It has priority {answer.priority}" + (f" and asks for {asks}." if asks else "."))
    if answer.queue:
        _print_place(answer.queue)
    if answer.state == "waiting" and answer.node:
        say(f"Room is held for it on {answer.node}.")
    if answer.start:
        say(sentence(answer.start.message))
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
    table(("Woken at (UTC)", "By", "", ""), wakes)
    _section("Decisions", map(decision_line, answer.decisions))


def print_dry_run(answer: answers.DryRun) -> None:
    fitting = sum(each.node is not None for each in answer.pods)
    victims = [victim for each in answer.pods for victim in each.victims]
    cost = f", evicting {counted(len(victims), 'pod') if victims else 'none'}" if fitting else ""
    say(f"{fitting:,} of {counted(len(answer.pods), 'pod')} would be placed{cost}.", bold=True)
    if not answer.certain:
        say("That is not certain, as other work waits ahead of them and may take the room first.")
    if not answer.complete:
        say("The time allowed ran out before the other pods were tried.")
    if answer.ignored:
        say(f"Left out of the trial: {listed(answer.ignored)}.")
    rows = [(each.pod, each.node or "-", each.queue or "", each.message) for each in answer.pods]
    table(("Pod", "Node", "Queue" * any(row[2] for row in rows), ""), rows)
    _print_victims(victims)
    if answer.explanation:
        typer.echo()
        print_explanation(answer.explanation, "would wait")


def _print_place(queue: answers.QueuePlace) -> None:
    tried = f"has had {counted(queue.attempts, 'attempt')}" if queue.attempts else "has had no attempt"
    say(f"The pod {tried}, and {_DOINGS[queue.place]}.")
    if queue.position is not None:
        say(f"Among the pods that wait for a node, it is {spell_position(queue.position, queue.ahead)}.")


def _print_workload(workload: answers.WorkloadState) -> None:
    if workload.summary:
        say(workload.summary)
    for each in workload.shortfalls:
        name, flavor = each.resource, f" in flavor {each.flavor}" if each.flavor else ""
        short = f"{rounded(name, each.missing)} ({rounded(name, each.wanted)} wanted)"
        holders = [
            f"  {rounded(name, one.amount)} held by {one.name} (queue {one.queue}, priority {one.priority})"
            for one in each.holders[:_MAX_HOLDERS]
        ]
        _section(
            f"Quota for {name}{flavor} is short by {short}", holders or ["  no admitted workload holds any"]
        )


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
        lines.append(f"  {number}. {', and '.join(each.text for each in fix.changes)}: {fix.message}")
    if not answer.complete:
        lines.append(f"  The time allowed ran out, so there may be {'other' if lines else 'some'} fixes.")
    _section("Changes that were tried, and what each would do", lines)


def _print_scores(scores: answers.Scores) -> None:
    when = "at its Bind" if scores.when == "bound" else "if it were placed again now"
    plugins = dict.fromkeys(name for each in scores.nodes for name in each.plugins)
    rows = [(name, *(str(each.plugins.get(name, "")) for each in scores.nodes)) for name in plugins]
    rows += [("Total", *(str(each.total) for each in scores.nodes))]
    rows += [("Rank", *(f"{each.rank}{' (chosen)' * each.chosen}" for each in scores.nodes))]
    if scores.nodes:
        among = (
            f"among the {scores.fitting:,} nodes that fit"
            if scores.fitting > 1
            else "on the one node that fits"
        )
        say(f"Scores {when}, {among}", bold=True, spaced=True)
        table(("", *(each.node for each in scores.nodes)), rows, spaced=False)


def _print_victims(victims: list[answers.Victim]) -> None:
    rows = [(each.pod, each.node, str(each.priority), each.reason) for each in victims]
    table(("Would be evicted", "Node", "Priority", "Rule"), rows)


def _section(title: str, lines: Iterable[str]) -> None:
    if lines := list(lines):
        say(title, bold=True, spaced=True)
        for line in lines:
            say(line)
