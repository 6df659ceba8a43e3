"""Which profile, if any, a pod belongs to."""

from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.placement.placer import Placer
from roadstead.placement.slots import FilterSlot, ScorerSlot
from roadstead.settings import Settings


class Profiles:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        managed = (resource for extender in settings.extenders for resource in extender.managed_resources)
        ignored = tuple(resource.name for resource in managed if resource.ignored_by_scheduler)
        self._placers = {each.scheduler_name: Placer(cluster, each, ignored) for each in settings.profiles}
        self._first = self._placers[settings.profiles[0].scheduler_name]
        self._settings = settings
        self.has_outside_plugins = any(
            any(slot.is_guarded for slot in placer.filters) or any(slot.is_guarded for slot in placer.scorers)
            for placer in self._placers.values()
        )

    def takes(self, pod: Pod) -> bool:
        return self.answers_to(pod.shape.spec.scheduler_name)

    def answers_to(self, scheduler_name: str) -> bool:
        return not scheduler_name or scheduler_name in self._placers or self._settings.take_every_pod

    def placer_for(self, pod: Pod) -> Placer:
        return self._placers.get(pod.shape.spec.scheduler_name, self._first)

    def lead_scores(self, lead: ScorerSlot | None) -> None:
        for placer in self._placers.values():
            placer.lead_scores(lead)

    def rejectors(self) -> list[FilterSlot]:
        placers = self._placers.values()
        outside = [placer.outside for placer in placers if self._settings.extenders]
        return [slot for placer in placers for slot in placer.filters] + outside
