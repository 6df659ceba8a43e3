"""The Workload objects that a bridge has made, each the *record* of a workload that exists without it.

A record declares no pods and keeps nothing in being, so it never counts beside its job. It holds what others
say about the workload, such as `spec.active`, and the admission that a daemon with no journal starts from.
"""

from roadstead.cluster.changes import Change
from roadstead.wire.reports import JOB_UID, recorded_key
from roadstead_schemas import kueue


class Records:
    def __init__(self) -> None:
        # By the key of the workload, and then by name.
        self._records: dict[str, dict[str, kueue.Workload]] = {}

    def of(self, key: str) -> list[kueue.Workload]:
        return [record for _, record in sorted(self._records.get(key, {}).items())]

    def find(self, key: str, uid: str | None) -> kueue.Workload | None:
        """That of an earlier job of the same name does not count."""
        if key not in self._records:
            return None
        return next((each for each in self.of(key) if each.metadata.labels.get(JOB_UID) in (None, uid)), None)

    def workload_changed(self, change: Change) -> list[str]:
        """The keys of the workloads that it was and is the record of."""
        keys = []
        if change.old and (key := recorded_key(change.old.metadata)):
            del self._records[key][change.old.metadata.name]
            if not self._records[key]:
                del self._records[key]
            keys.append(key)
        if change.new and (key := recorded_key(change.new.metadata)):
            self._records.setdefault(key, {})[change.new.metadata.name] = change.new
            keys.append(key)
        return list(dict.fromkeys(keys))
