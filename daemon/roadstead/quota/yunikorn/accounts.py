"""What each user, each group and each queue as a whole runs, against the `limits` and `maxapplications`.

No victim is ever taken to get under these, so unlike the quota tree they need not follow a plan.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from typing import NamedTuple

from roadstead.quota.yunikorn.layout import ANY, APPLICATIONS, GROUP, USER, WHOLE_QUEUE, Limits
from roadstead.wire.errors import quoted
from roadstead.workloads.amounts import Pair, Usage, spelled
from roadstead.workloads.denials import Awaits, Cause, Denial, Need
from roadstead.workloads.status import WorkloadRef


class Accounts:
    """Those of one queue, with all that runs below it."""

    def __init__(self, queue: str, limits: Limits) -> None:
        self.queue, self.limits = queue, limits
        # By account and resource.
        self.used: Counter[Pair] = Counter()

    def limit_of(self, account: str) -> Mapping[str, int]:
        """The limit for any user is each one's own, and the limit for any group is shared."""
        return self.limits.get(account) or (
            self.limits.get(USER + ANY, {}) if account.startswith(USER) else {}
        )


class Entry(NamedTuple):
    """What a workload uses or a claim holds, and in whose name."""

    accounts: tuple[str, ...]
    application: str
    usage: Usage


class LeafAccounts:
    """The accounts that a leaf's workloads count in, from its own up to the root's."""

    def __init__(self, path: Sequence[Accounts]) -> None:
        self._path = path
        # By account and application, how many entries it has in this leaf.
        self._running: Counter[tuple[str, str]] = Counter()

    def accounts_of(self, ref: WorkloadRef) -> tuple[str, ...]:
        """Of a user's groups, only the first that has a limit counts, from the leaf up."""
        own = {GROUP + group for group in ref.groups}
        groups = (
            account
            for level in self._path
            for account in (*filter(own.__contains__, level.limits), GROUP + ANY)
            if account in level.limits
        )
        user, group = USER + ref.user, next(groups, None)
        has_limit = any(level.limit_of(user) for level in self._path)
        return (WHOLE_QUEUE, *([user] if has_limit else ()), *([group] if group else ()))

    def counts_applications(self, accounts: Iterable[str]) -> bool:
        return any(APPLICATIONS in level.limit_of(account) for account in accounts for level in self._path)

    def is_running(self, application: str) -> bool:
        return (WHOLE_QUEUE, application) in self._running

    def count(self, entry: Entry, sign: int) -> None:
        for account in entry.accounts:
            key = account, entry.application
            was_running = key in self._running
            _add(self._running, key, sign)
            amounts = {APPLICATIONS: (key in self._running) - was_running}
            if account != WHOLE_QUEUE:
                amounts |= {resource: sign * amount for (_, resource), amount in entry.usage.items()}
            for level in self._path:
                for resource, amount in amounts.items():
                    _add(level.used, (account, resource), amount)

    def room(self, pair: Pair) -> float:
        return min((left for left, _ in self._rooms(pair)), default=inf)

    def refusal(self, entry: Entry) -> Denial | None:
        """Why this may not run as well, if it may not."""
        for account in entry.accounts:
            wanted = {resource: amount for (_, resource), amount in sorted(entry.usage.items()) if amount > 0}
            wanted |= {} if (account, entry.application) in self._running else {APPLICATIONS: 1}
            for resource, amount in wanted.items():
                for left, level in self._rooms((account, resource)):
                    if amount > left:
                        return _denial(level, account, resource, amount)
        return None

    def is_exceeded(self, entry: Entry) -> bool:
        resources = [APPLICATIONS, *(resource for _, resource in entry.usage)]
        return any(self.room((account, name)) < 0 for account in entry.accounts for name in resources)

    def _rooms(self, pair: Pair) -> Iterator[tuple[int, Accounts]]:
        for level in self._path:
            if (most := level.limit_of(pair[0]).get(pair[1])) is not None:
                yield most - level.used[pair], level


@contextmanager
def counted(entries: Sequence[tuple[LeafAccounts, Entry]]) -> Iterator[None]:
    for accounts, entry in entries:
        accounts.count(entry, 1)
    try:
        yield
    finally:
        for accounts, entry in entries:
            accounts.count(entry, -1)


def _add(counts: Counter[Pair], key: Pair, amount: int) -> None:
    counts[key] += amount
    if not counts[key]:
        del counts[key]


def _denial(level: Accounts, account: str, resource: str, wanted: int) -> Denial:
    most, used = level.limit_of(account)[resource], level.used[account, resource]
    kind, _, name = account.partition(" ")
    who = f"{kind} {quoted(name)} in {level.queue}" if name else level.queue
    if resource == APPLICATIONS:
        detail = f"{who} runs {used} application(s), and may run {most}"
    else:
        needs, left, limit = (spelled(resource, n) for n in (wanted, max(most - used, 0), most))
        detail = f"it needs {needs} of {resource}, and {who} has {left} left of a limit of {limit}"
    needed = Need(Awaits.QUOTA, {(account, resource): wanted})
    return Denial(Cause.LimitReached, (level.queue, account, resource), detail, needs=[needed])
