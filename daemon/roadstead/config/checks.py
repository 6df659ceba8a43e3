"""What the settings' types cannot say."""

from typing import Any
from urllib.parse import urlsplit

import msgspec

from roadstead.cluster.state import Cluster
from roadstead.config.conforming import conform
from roadstead.engine import Engine
from roadstead.model.selectors import parse_selector
from roadstead.placement.catalog import args_type, build_slots, classes_named, within
from roadstead.quota.kueue.device_charges import mappings_by_class
from roadstead.quota.kueue.resources import ResourceRules
from roadstead.quota.yunikorn.sources import check_configured
from roadstead.settings import ExtenderSettings, Settings
from roadstead.settings.jobs import JobKind
from roadstead.wire import KINDS
from roadstead.wire.errors import InvalidFieldError, quoted


def settings_of(document: Any) -> Settings:
    """Raises InvalidFieldError at the first fault."""
    plain = conform(document, Settings)
    for index, profile in enumerate(plain.get("profiles", ())):
        for position, plugin in enumerate(profile.get("plugins", ())):
            with within(f"profiles[{index}].plugins[{position}]"):
                _conform_args(plugin)
    settings = msgspec.convert(plain, Settings)
    _check_profiles(settings)
    for index, extender in enumerate(settings.extenders):
        with within(f"extenders[{index}]"):
            _check_extender(extender)
    for index, kind in enumerate(settings.job_kinds):
        with within(f"jobKinds[{index}]"):
            _check_job_kind(kind)
    if 0 < settings.queue.max_backoff_seconds < settings.queue.initial_backoff_seconds:
        raise InvalidFieldError("queue.maxBackoffSeconds", "it is less than the initial backoff")
    # These are checked even under external quota, which a flag may overrule.
    parse_selector(settings.quota.managed_jobs_namespace_selector, "quota.managedJobsNamespaceSelector")
    ResourceRules(settings.quota.resources)
    mappings_by_class(settings.quota.resources.device_class_mappings)
    # The engine is lenient with these, for the sake of journals.
    check_configured(settings.yunikorn.queues)
    # Each part of the engine has the last word on its own section.
    Engine(settings)
    return settings


def _conform_args(plugin: dict[str, Any]) -> None:
    with within("name"):
        expected = args_type(classes_named(plugin["name"]))
    try:
        plugin["args"] = conform(plugin.get("args", {}), expected, "args")
    except (TypeError, NameError) as error:
        raise InvalidFieldError("name", f"the plugin's `Args` cannot be used: {error}") from None


def _check_profiles(settings: Settings) -> None:
    names = [profile.scheduler_name for profile in settings.profiles]
    for index, profile in enumerate(settings.profiles):
        with within(f"profiles[{index}]"):
            if not profile.scheduler_name:
                raise InvalidFieldError("schedulerName", "it is empty")
            if profile.scheduler_name in names[:index]:
                raise InvalidFieldError("schedulerName", f"two profiles are called {quoted(names[index])}")
            build_slots(Cluster(), profile, ())


def _check_job_kind(kind: JobKind) -> None:
    if kind.name in KINDS:
        raise InvalidFieldError("kind", f"{quoted(kind.name)} is the name of a kind that scheduling reads")
    if kind.groups and (kind.suspend or not kind.group_label):
        raise InvalidFieldError("groups", "needs a `groupLabel`, and cannot go with `suspend`")
    for index, rule in enumerate(kind.pod_sets):
        if not (rule.template or rule.default_template):
            raise InvalidFieldError(f"podSets[{index}]", "needs a `template` or a `defaultTemplate`")


def _check_extender(extender: ExtenderSettings) -> None:
    try:
        url = urlsplit(extender.url_prefix)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or not extender.url_prefix.isprintable() or " " in extender.url_prefix:
        raise InvalidFieldError("urlPrefix", "expected a URL such as http://127.0.0.1:8888/scheduler")
