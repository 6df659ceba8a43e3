"""Plays a scenario file. README.md describes the form."""

import re
import warnings
from fnmatch import fnmatchcase

import msgspec
import pytest

from roadstead.testing import Scenario, manifest, node, pod
from roadstead.wire.durations import parse_duration
from roadstead.wire.yaml_documents import yaml_documents

SUBJECTS = ("job", "workload", "pod", "id")


def play(text, file):
    """Plays each document of the file against a fresh scheduler."""
    documents = list(yaml_documents(text))
    assert documents, f"{file} is empty"
    for parsed in documents:
        play_one(parsed, file, Script)


def play_one(parsed, file, make_script):
    document, line, _ = parsed
    with warnings.catch_warnings(record=True, action="always") as caught:
        script = make_script(document, caught)
        assert document.keys() <= script.keys
        assert document.get("about"), "say what the scenario is about"
        for index, step in enumerate(document["steps"]):
            for verb, argument in step.items():
                try:
                    getattr(script, f"do_{verb.replace(' ', '_')}")(argument)
                except Exception as error:
                    place = parsed.line_of(f"steps[{index}].{verb}")
                    error.add_note(f"at {file}:{place}, `{verb}`")
                    raise
    assert script.checks, f"{file}:{line} expects nothing"
    return script


def expanded(name):
    """`web-{1..3}` is three names."""
    span = re.fullmatch(r"(.*?)\{(\d+)\.\.(\d+)\}(.*)", name)
    if span is None:
        return [name]
    numbers = range(int(span[2]), int(span[3]) + 1)
    return [each for number in numbers for each in expanded(f"{span[1]}{number}{span[4]}")]


def by_name(mapping):
    return {name: value for names, value in (mapping or {}).items() for name in expanded(names)}


def listed(value):
    return value if isinstance(value, list) else [value]


def manifests_in(argument):
    if isinstance(argument, list):
        return argument
    built = []
    for title, fields in by_name(argument).items():
        kind, name = title.split()
        build = {"Node": node, "Pod": pod}.get(kind)
        built.append(build(name, **fields or {}) if build else manifest(kind, name, **fields or {}))
    return built


def fields_of(decision):
    """The decision as on the wire, without the default namespace."""
    return msgspec.json.decode(msgspec.json.encode(decision).replace(b'"default/', b'"'))


def headline(decision):
    """`Bind web a`, `Evict low a for high`, `Admit train`, `Migration move-1 Running b`."""
    fields = fields_of(decision)
    subjects = ["pod"] if fields["type"] == "Evict" else SUBJECTS
    subject = next((fields[name] for name in subjects if name in fields), None)
    beneficiary = fields.get("for") and f"for {fields['for']}"
    return " ".join(
        filter(None, [fields["type"], subject, fields.get("phase"), fields.get("node"), beneficiary])
    )


def includes(actual, expected):
    if isinstance(expected, dict) and isinstance(actual, dict) and expected:
        return all(includes(actual.get(key), value) for key, value in expected.items())
    if isinstance(expected, str) and isinstance(actual, str):
        return fnmatchcase(actual, expected.replace("[", "[[]"))
    return actual == expected


def matches(decision, pattern):
    [(title, fields)] = pattern.items() if isinstance(pattern, dict) else [(pattern, None)]
    words, wanted = headline(decision).split(), title.split()
    if len(wanted) > len(words) or not all(map(fnmatchcase, words, wanted)):
        return False
    return not fields or includes(fields_of(decision), fields)


def patterns_in(argument):
    return [each for item in argument or [] for each in (expanded(item) if isinstance(item, str) else [item])]


def pair_off(decisions, patterns):
    """Whether each pattern can have a decision of its own."""
    partner = {}

    def claim(pattern, tried):
        for index, decision in enumerate(decisions):
            if index not in tried and matches(decision, pattern):
                tried.add(index)
                if index not in partner or claim(partner[index], tried):
                    partner[index] = pattern
                    return True
        return False

    return all(claim(pattern, set()) for pattern in patterns)


class Script:
    """A step is a `do_` method, and an expectation a `check_` method."""

    keys = frozenset({"about", "settings", "policy", "manual", "ignore", "steps"})

    def __init__(self, document, caught):
        self.caught = caught
        settings = document.get("settings") or {}
        settings["queue"] = {"flushAfterSeconds": 0} | settings.get("queue", {})
        manual = listed(document.get("manual", []))
        self.scenario = Scenario(with_decimals(settings), policy=document.get("policy"), manual=manual)
        # The steps of a cycle and the queue's insides are not public.
        self.simulation = self.scenario._simulation
        self.ignored = listed(document.get("ignore", []))
        self.cycles = {}
        self.checks = self.checked_decisions = 0

    def do_add(self, argument):
        self.scenario.add(*manifests_in(argument))

    def do_update(self, argument):
        for patch in manifests_in(argument):
            self.scenario.update(patch)

    def do_delete(self, titles):
        for title in patterns_in(listed(titles)):
            self.scenario.delete(*title.split())

    def do_run(self, duration):
        self.scenario.run(parse_duration(str(duration or 0)).total_seconds())

    def do_idle(self, duration):
        elapsed_ms = round(parse_duration(str(duration)).total_seconds() * 1000)
        self.simulation.move_clock(self.simulation.now_ms + elapsed_ms)
        self.simulation.take_reports()

    def do_restart(self, _):
        self.scenario.restart()

    def do_begin(self, name):
        self.cycles[name] = self.simulation.engine.begin()
        assert self.cycles[name] is not None, "there is nothing to pop"

    def do_decide(self, name):
        self.simulation.carry_out(self.simulation.decide(self.cycles[name]))

    def do_finish(self, name):
        self.simulation.engine.finish(self.cycles[name])

    def do_carry_out(self, patterns):
        for pattern in patterns_in(listed(patterns)):
            self.scenario.carry_out(self.latest(pattern))

    def do_refuse(self, patterns):
        for pattern in patterns_in(listed(patterns)):
            self.scenario.refuse(self.latest(pattern))

    def do_reject(self, argument):
        with pytest.raises(ValueError, match=re.escape(argument["because"])):
            self.do_add(argument["add"])
        self.checks += 1

    def do_then(self, expectations):
        self.scenario.run()
        self.do_expect(expectations)

    def do_expect(self, expectations):
        for name, expected in expectations.items():
            getattr(self, f"check_{name.replace(' ', '_')}")(expected)
            self.checks += 1

    def check_decisions(self, expected):
        decisions, patterns = self.new_decisions(), patterns_in(expected)
        agree = len(decisions) == len(patterns) and all(map(matches, decisions, patterns))
        assert agree, mismatch(decisions, patterns)

    def check_decisions_in_any_order(self, expected):
        decisions, patterns = self.new_decisions(), patterns_in(expected)
        assert len(decisions) == len(patterns), mismatch(decisions, patterns)
        assert pair_off(decisions, patterns), mismatch(decisions, patterns)

    def check_placed(self, expected):
        check_each(self.scenario.placements, by_name(expected), exhaustive=not expected)

    def check_queue(self, expected):
        check_each(self.places(), by_name(expected), exhaustive=True)

    def check_stored_events(self, expected):
        actual = self.simulation.engine.queue.stored_events
        assert actual == expected, f"expected {expected} stored events, found {actual}"

    def check_metrics(self, expected):
        for series, value in expected.items():
            name, _, labels = series.removesuffix("}").partition("{")
            actual = self.scenario.metric(name, **dict(re.findall(r'(\w+)="?([^,"]*)', labels)))
            assert actual == pytest.approx(float(value)), f"expected {series} to be {value}, found {actual}"

    def check_warnings(self, expected):
        actual = [str(each.message) for each in self.caught if each.category is UserWarning]
        actual += self.simulation.engine.take_warnings()
        self.caught.clear()
        agree = len(actual) == len(expected) and all(map(includes, actual, expected))
        assert agree, f"expected warnings {expected}, found {actual}"

    def places(self):
        queue = self.simulation.engine.queue
        return {key.removeprefix("default/"): place for place in queue.counts() for key in queue.keys(place)}

    def new_decisions(self):
        decisions = self.scenario.decisions[self.checked_decisions :]
        self.checked_decisions += len(decisions)
        return [decision for decision in decisions if type(decision).__name__ not in self.ignored]

    def latest(self, pattern):
        found = [decision for decision in self.scenario.decisions if matches(decision, pattern)]
        assert found, f"no decision is like {pattern}"
        return found[-1]


def check_each(actual, expected, exhaustive):
    names = actual.keys() | expected.keys() if exhaustive else expected
    wrong = [name for name in sorted(names) if not includes(actual.get(name), expected.get(name))]
    assert not wrong, "; ".join(
        f"{name}: expected {expected.get(name)}, found {actual.get(name)}" for name in wrong
    )


def mismatch(decisions, patterns):
    found = [f"  {headline(decision):32} {fields_of(decision)}" for decision in decisions]
    return "\n".join(["expected", *(f"  {pattern}" for pattern in patterns), "found", *found])


def with_decimals(value):
    """The YAML reader leaves decimals as text, but settings hold numbers."""
    if isinstance(value, dict):
        return {key: with_decimals(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_decimals(item) for item in value]
    return float(value) if isinstance(value, str) and re.fullmatch(r"-?\d+\.\d+", value) else value
