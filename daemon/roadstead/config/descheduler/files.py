"""The two kinds of file. In the profiles of both, some plugins propose evictions and others filter them."""

from collections.abc import Iterator
from typing import Any, ClassVar

from roadstead.config.descheduler import evictors, formats, strategies
from roadstead.config.descheduler.parts import Json, Part
from roadstead.config.translation import Translation
from roadstead.settings.choices import nearest
from roadstead.wire.errors import InvalidFieldError, quoted

# A plugin's name, and the path at which it is enabled.
Enabled = tuple[str, str]

_ROUND_LIMITS = {
    "maxNoOfPodsToEvictTotal": "maxMovesPerRound",
    "maxNoOfPodsToEvictPerNode": "maxMovesPerRoundPerNode",
    "maxNoOfPodsToEvictPerNamespace": "maxMovesPerRoundPerNamespace",
}
# Our keys that an evictor's arguments spell otherwise.
_IN_EVICTORS = {
    "namespaceSelector": "namespaceLabelSelector",
    "minPodAgeSeconds": "minPodAge",
    "ttlSeconds": "defaultJobTTL",
    "evictionsPerSecond": "evictQPS",
    "workloadPacingSeconds": "objectLimiters.workload.duration",
    "priorityThresholdClass": "priorityThreshold.name",
}


class _Profiles(Translation):
    layout: ClassVar[type]
    strategy_plugins: ClassVar[dict[str, tuple[type, strategies.Converter]]]
    evictor_plugins: ClassVar[dict[str, evictors.Evictor]]

    def translate(self, document: dict[str, Any]) -> dict[str, Any]:
        if "strategies" in document:
            raise InvalidFieldError("strategies", "this is of v1alpha1; only v1alpha2's profiles are read")
        file = Part(document, "").checked(self.layout)
        self._strategies: dict[str, Json] = {}
        self._migration = self._general(file)
        for theirs, ours in _ROUND_LIMITS.items():
            self._migration[ours], self._origins[f"migration.{ours}"] = file.get(theirs), theirs
        protections: Json | None = None
        lacking: list[Enabled] = []
        for profile in file.parts("profiles"):
            filters = {name: self._filter_args(profile, name, path) for name, path in self._filters(profile)}
            enabled = list(self._enabled(profile, "deschedule", "balance"))
            lacking += [(name, path) for name, path in enabled if name not in self.strategy_plugins]
            for name, path in enabled:
                if name in self.strategy_plugins:
                    self._add_strategies(name, path, file, profile, list(filters.values()))
            earlier, protections = protections, self._protections(filters)
            if earlier not in (None, protections):
                cause = "it protects other pods than the profile before it; give all the same evictor"
                raise InvalidFieldError(profile.path, cause)
        self._name_lacking(lacking)
        return {"migration": self._migration | (protections or {}) | {"strategies": self._strategies}}

    def _general(self, file: Part) -> Json:
        """The settings that only this kind of file has, outside its profiles."""
        raise NotImplementedError

    def _enabled(self, profile: Part, *points: str) -> Iterator[Enabled]:
        raise NotImplementedError

    def _filters(self, profile: Part) -> Iterator[Enabled]:
        raise NotImplementedError

    def _args(self, profile: Part, name: str, path: str, layout: type) -> Part:
        configs = [each for each in profile.parts("pluginConfig") if each.get("name") == name]
        if len(configs) > 1:
            raise configs[1].error("name", f"{name} is configured twice")
        return (configs[0].part("args") if configs else Part({}, path)).checked(layout)

    def _filter_args(self, profile: Part, name: str, path: str) -> Part:
        if name not in self.evictor_plugins:
            raise InvalidFieldError(
                path, f"Roadstead lacks {quoted(name)}, and would move pods that it protects"
            )
        return self._args(profile, name, path, self.evictor_plugins[name][0])

    def _protections(self, filters: dict[str, Part]) -> Json:
        """A pod must pass every filter, so one is let off only by all of them together."""
        each_one: list[Json] = []
        joined: Json = {}
        for name, args in filters.items():
            said = self.evictor_plugins[name][1](args, self._not_honoured)
            each_one.append(
                {key: value for key, value in said.items() if value is not None and value is not False}
            )
            for key, value in each_one[-1].items():
                self._origins[f"migration.{key}"] = args.path_of(_IN_EVICTORS.get(key, key))
                if joined.setdefault(key, value) != value:
                    raise args.error(
                        _IN_EVICTORS.get(key, key), "the profile's other evictor sets it otherwise"
                    )
        withheld = {key for key in evictors.PERMISSIONS if not all(key in each for each in each_one)}
        return {key: value for key, value in joined.items() if key not in withheld}

    def _add_strategies(self, name: str, path: str, file: Part, profile: Part, filters: list[Part]) -> None:
        layout, convert = self.strategy_plugins[name]
        args = self._args(profile, name, path, layout)
        selectors = [args.get("labelSelector")] if args.get("labelSelector") else []
        selectors += [each.part("selector").given for each in args.parts("podSelectors")]
        fitting = [
            one for each in filters if each.get("nodeFit") for one in each.requirements("nodeSelector")
        ]
        scope = {
            "namespaces": args.get("namespaces") or args.get("evictableNamespaces"),
            "labelSelectors": selectors or None,
            "nodes": _selector(file.requirements("nodeSelector") + profile.requirements("nodeSelector")),
            "destinations": _selector(fitting),
        }
        for strategy, settings in convert(args).items():
            settings = settings | {"scope": scope} | ({"dryRun": True} if file.get("dryRun") else {})
            if self._strategies.setdefault(strategy, settings) != settings:
                raise InvalidFieldError(
                    path, f"the strategy {strategy} is on already, and runs in one way only"
                )
            ours = f"migration.strategies.{strategy}"
            self._origins |= {
                ours: args.path,
                f"{ours}.scope.labelSelectors[0]": args.path_of("labelSelector"),
            }
            self._origins[f"{ours}.scope.nodes"] = (profile if profile.get("nodeSelector") else file).path_of(
                "nodeSelector"
            )
        if (most := args.part("evictionLimits").get("node")) is not None:
            stated = self._migration["maxMovesPerRoundPerNode"]
            self._migration["maxMovesPerRoundPerNode"] = most if stated is None else min(most, stated)
        for key in args.part("anomalyCondition").only("timeout", "consecutiveNormalities"):
            self._not_honoured(
                args.path_of(f"anomalyCondition.{key}"), "one normal round starts the count again"
            )

    def _name_lacking(self, lacking: list[Enabled]) -> None:
        """Without one of these, fewer pods are evicted. That is safe, unless the file then does nothing."""
        for name, path in lacking:
            close = nearest(name, self.strategy_plugins)
            cause = f"Roadstead lacks the plugin {quoted(name)}" + (
                f"; did you mean {close!r}?" if close else ""
            )
            if not self._strategies:
                raise InvalidFieldError(path, f"nothing would run: {cause}")
            self._not_honoured(path, cause)


class PolicyTranslation(_Profiles):
    kind = "DeschedulerPolicy"
    layout = formats.Policy
    strategy_plugins = strategies.DESCHEDULER_PLUGINS
    evictor_plugins = evictors.DESCHEDULER_EVICTORS

    def _general(self, file: Part) -> Json:
        if file.get("gracePeriodSeconds"):
            raise file.error("gracePeriodSeconds", "a pod is always evicted with its own grace period")
        if file.get("evictionFailureEventNotification"):
            self._not_honoured(
                "evictionFailureEventNotification", "`roadstead explain` tells why a pod stays"
            )
        for profile in file.parts("profiles"):
            for name, path in self._enabled(profile, "presort", "preSort", "sort"):
                self._not_honoured(path, f"Roadstead lacks the plugin {quoted(name)}; see migration.order")
        return {}

    def _enabled(self, profile: Part, *points: str) -> Iterator[Enabled]:
        for point in points:
            plugins = profile.part("plugins").part(point)
            for index, name in enumerate(plugins.get("enabled") or ()):
                if name not in (plugins.get("disabled") or ()):
                    yield name, plugins.path_of(f"enabled[{index}]")

    def _filters(self, profile: Part) -> Iterator[Enabled]:
        # The descheduler runs it whatever the profile says.
        yield evictors.DEFAULT_EVICTOR, profile.path
        yield from self._enabled(profile, "filter", "preevictionfilter", "preEvictionFilter")


class KoordinatorTranslation(_Profiles):
    kind = "DeschedulerConfiguration"
    layout = formats.Configuration
    strategy_plugins = strategies.KOORDINATOR_PLUGINS
    evictor_plugins = evictors.KOORDINATOR_EVICTORS

    def _general(self, file: Part) -> Json:
        self._origins["migration.intervalSeconds"] = "deschedulingInterval"
        return {"intervalSeconds": file.seconds("deschedulingInterval") or None}

    def _enabled(self, profile: Part, *points: str) -> Iterator[Enabled]:
        for point in points:
            for plugin in profile.part("plugins").part(point).parts("enabled"):
                yield plugin.get("name"), plugin.path

    def _filters(self, profile: Part) -> Iterator[Enabled]:
        for point in ("evict", "filter"):
            disabled = {each.get("name") for each in profile.part("plugins").part(point).parts("disabled")}
            if disabled.isdisjoint({"*", evictors.MIGRATION_CONTROLLER}):
                yield evictors.MIGRATION_CONTROLLER, profile.path
        yield from self._enabled(profile, "evict", "filter")


def _selector(requirements: list[Json]) -> Json | None:
    return {"matchExpressions": requirements} if requirements else None
