"""Turns a KubeSchedulerConfiguration into our own format, and names all that is lost on the way."""

from typing import Any

import msgspec
from msgspec.structs import fields

from roadstead.config.conforming import conform
from roadstead.config.kube_format import Configuration, Extender, Points, Profile
from roadstead.config.translation import Translation, seconds_in
from roadstead.placement.built_in import ALWAYS_ON, DEFAULT_PLUGINS, OWN_PLUGINS
from roadstead.placement.catalog import BUILT_IN, args_type, classes_named, within
from roadstead.placement.loading import installed_plugins
from roadstead.plugins import Filter, Scorer
from roadstead.settings.choices import suggestion
from roadstead.wire.errors import InvalidFieldError, quoted

_PREEMPTION = "DefaultPreemption"
# kube-scheduler's plugins whose work the engine itself does, and where each can be switched off there.
_INHERENT = {
    "SchedulingGates": "pre_enqueue",
    "PrioritySort": "queue_sort",
    "NodeName": "filter",
    "DefaultBinder": "bind",
}
_UNUSED = {
    "percentageOfNodesToScore": "every node is scored",
    "parallelism": "nodes are judged as arrays, in one thread",
    "leaderElection": "RabbitMQ chooses the active daemon",
    "clientConnection": "the bridge has --kubeconfig",
    "tlsConfig": "the system's certificates are trusted, or those in SSL_CERT_FILE, and none is presented",
}
# Plugins that we lack, and why a pod is bound nowhere that they would forbid.
_COVERED = {
    **dict.fromkeys(("Coscheduling", "GangScheduling"), "a PodGroup always starts together"),
    **dict.fromkeys(
        ("AzureDiskLimits", "CinderLimits", "EBSLimits", "GCEPDLimits"), "NodeVolumeLimits counts disks"
    ),
}
# A plugin at one of these points can only rank pods or nodes, or make room.
_HARMLESS_POINTS = ("queue_sort", "post_filter", "pre_score", "score")
# Arguments that change only a score or a timeout.
_HARMLESS_ARGS = {
    "NodeResourcesBalancedAllocation": ("resources",),
    "DynamicResources": ("filterTimeout", "bindingTimeout"),
    "VolumeBinding": ("bindTimeoutSeconds", "shape"),
}
_ONLY_BALANCE = [{"name": "cpu", "weight": 1}, {"name": "memory", "weight": 1}]


class KubeTranslation(Translation):
    kind = "KubeSchedulerConfiguration"

    def translate(self, document: dict[str, Any]) -> dict[str, Any]:
        given = msgspec.convert(conform(document, Configuration), Configuration)
        self._name_unused(given, "")
        listed = given.profiles or (Profile(),)
        profiles = [self._profile(each, f"profiles[{index}]") for index, each in enumerate(listed)]
        preempts = [_is_on(each.plugins, "post_filter", _PREEMPTION, default=True) for each in listed]
        if len(set(preempts)) > 1:
            where = f"profiles[{preempts.index(False)}].plugins"
            cause = f"disable {_PREEMPTION} in all profiles or none, and give pods that must not preempt"
            raise InvalidFieldError(where, f"{cause} a PriorityClass with preemptionPolicy: Never")
        extenders = [
            self._extender(each, f"extenders[{index}]", preempts=any(preempts))
            for index, each in enumerate(given.extenders)
        ]
        self._origins |= {
            "queue.initialBackoffSeconds": "podInitialBackoffSeconds",
            "queue.maxBackoffSeconds": "podMaxBackoffSeconds",
            "preemption.enabled": "profiles[0].plugins",
        }
        queue = {
            "initialBackoffSeconds": given.pod_initial_backoff_seconds,
            "maxBackoffSeconds": given.pod_max_backoff_seconds,
        }
        return {
            "profiles": profiles if given.profiles else None,
            "queue": queue,
            "preemption": None if any(preempts) else {"enabled": False},
            "extenders": extenders or None,
        }

    def origin_of(self, path: str) -> str:
        """A plugin is spread over several keys of the file, so only its arguments can be traced further."""
        for ours in sorted(self._origins, key=len, reverse=True):
            if path.startswith(ours):
                return self._origins[ours] + (path.removeprefix(ours) if ours.endswith(".args") else "")
        return path

    def _profile(self, profile: Profile, path: str) -> dict[str, Any]:
        self._name_unused(profile, f"{path}.")
        points, defaults = profile.plugins, dict.fromkeys(kind.name for kind in DEFAULT_PLUGINS)
        known = self._known_names(points, f"{path}.plugins")
        names = [name for name in defaults | known if name not in OWN_PLUGINS]
        plugins = {name: self._plugin(name, name in defaults, points, f"{path}.plugins") for name in names}
        for name, point in _INHERENT.items():
            if not _is_on(points, point, name, default=True):
                self._not_honoured(f"{path}.plugins", f"{name} cannot be disabled")
        args_paths = {}
        for index, config in enumerate(profile.plugin_config):
            where = f"{path}.pluginConfig[{index}]"
            args = {key: value for key, value in config.args.items() if key not in ("apiVersion", "kind")}
            if config.name in args_paths:
                raise InvalidFieldError(f"{where}.name", f"{quoted(config.name)} is listed twice")
            args_paths[config.name] = f"{where}.args"
            if config.name not in plugins and args:
                self._not_honoured(where, f"the arguments of {quoted(config.name)} are not used")
            elif args and (honoured := self._args(config.name, args, f"{where}.args")):
                plugins[config.name]["args"] = honoured
        # What is left as it was stays out, so that it does not overrule a policy.
        changed = [each for each in plugins.values() if len(each) > 1 or each["name"] not in defaults]
        for index, plugin in enumerate(changed):
            self._origins[f"{path}.plugins[{index}]"] = f"{path}.plugins"
            if plugin["name"] in args_paths:
                self._origins[f"{path}.plugins[{index}].args"] = args_paths[plugin["name"]]
        return {"schedulerName": profile.scheduler_name or None, "plugins": changed}

    def _known_names(self, points: Points, path: str) -> dict[str, None]:
        """The plugins that are enabled somewhere and that we have. The others are remarked on or refused."""
        ours = {*(kind.name for kind in BUILT_IN), *installed_plugins()}
        known: dict[str, None] = {}
        for point in fields(Points):
            listed = getattr(points, point.name)
            for switch in ("enabled", "disabled"):
                for index, name in enumerate(each.name for each in getattr(listed, switch)):
                    where = f"{path}.{point.encode_name}.{switch}[{index}]"
                    if name in ours or ":" in name:
                        with within(where):
                            classes_named(name)
                        known |= {name: None} if switch == "enabled" else {}
                    elif name not in (*_INHERENT, _PREEMPTION, "*"):
                        lack = f"there is no plugin {quoted(name)}"
                        if name in _COVERED:
                            self._not_honoured(where, f"{lack}, but {_COVERED[name]}")
                        elif switch == "disabled" or point.name in _HARMLESS_POINTS:
                            self._not_honoured(where, lack + suggestion(name, ours))
                        else:
                            raise InvalidFieldError(
                                where, f"{lack}, so its rules would be lost{suggestion(name, ours)}"
                            )
        return known

    def _plugin(self, name: str, default: bool, points: Points, path: str) -> dict[str, Any]:
        plugin: dict[str, Any] = {"name": name}
        classes = classes_named(name)
        for point, base in (("filter", Filter), ("score", Scorer)):
            if not any(issubclass(kind, base) for kind in classes):
                continue
            on = _is_on(points, point, name, default=default)
            if not on and point == "filter" and name in ALWAYS_ON:
                self._not_honoured(path, f"the filter of {name} keeps pods off nodes that cannot run them")
            elif not on:
                plugin[point] = False
            elif not getattr(points, f"pre_{point}").leaves_on(name, was_on=True):
                self._not_honoured(f"{path}.pre{point.title()}", f"{name} is prepared wherever it is on")
            listed = [each for each in points.score.enabled + points.multi_point.enabled if each.name == name]
            if on and point == "score" and listed:
                plugin["weight"] = listed[0].weight or 1
        return plugin

    def _args(self, name: str, args: dict[str, Any], path: str) -> Any:
        if name == "NodeResourcesBalancedAllocation" and args.get("resources") == _ONLY_BALANCE:
            del args["resources"]
        for key in _HARMLESS_ARGS.get(name, ()):
            if args.pop(key, None) is not None:
                self._not_honoured(f"{path}.{key}")
        return conform(args, args_type(classes_named(name)), path)

    def _extender(self, extender: Extender, path: str, *, preempts: bool) -> dict[str, Any]:
        if extender.bind_verb:
            cause = "the executor binds pods, so they would start without what this extender does as it binds"
            raise InvalidFieldError(f"{path}.bindVerb", cause)
        if extender.preempt_verb and preempts:
            cause = f"extenders are not asked about victims; remove this key, or disable {_PREEMPTION}"
            raise InvalidFieldError(f"{path}.preemptVerb", cause)
        if extender.tls_config and extender.ignorable and extender.filter_verb:
            cause = f"{_UNUSED['tlsConfig']}, so this ignorable extender might never be heard"
            raise InvalidFieldError(f"{path}.tlsConfig", cause)
        self._name_unused(extender, f"{path}.")
        self._origins[f"{path}.timeoutSeconds"] = f"{path}.httpTimeout"
        shared = (
            "urlPrefix",
            "filterVerb",
            "prioritizeVerb",
            "nodeCacheCapable",
            "managedResources",
            "ignorable",
        )
        given = msgspec.json.decode(msgspec.json.encode(extender))
        seconds = seconds_in(extender.http_timeout, f"{path}.httpTimeout")
        return {key: given[key] for key in shared} | {
            "weight": extender.weight or None,
            "timeoutSeconds": seconds or None,
        }

    def _name_unused(self, section: Configuration | Profile | Extender, prefix: str) -> None:
        for each in fields(section):
            value = getattr(section, each.name)
            is_so_anyway = (each.encode_name, value) == ("percentageOfNodesToScore", 100)
            if each.type is Any and value and not is_so_anyway:
                self._not_honoured(prefix + each.encode_name, _UNUSED.get(each.encode_name, ""))


def _is_on(points: Points, point: str, name: str, *, default: bool) -> bool:
    return bool(getattr(points, point).leaves_on(name, points.multi_point.leaves_on(name, default)))
