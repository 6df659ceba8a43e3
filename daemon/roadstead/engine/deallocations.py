"""Gives up the allocations that stand in the way: of idle claims, and of Binds that others have overtaken."""

from collections.abc import Collection
from typing import Any

import msgspec

from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.model.pod import Pod
from roadstead.placement.plugins.devices.claims import ClaimRecord, reach_of
from roadstead.placement.plugins.devices.ledger import DeviceLedger
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Deallocate
from roadstead_schemas.events import Refused


class Deallocations(Controller):
    name = "deallocations"

    def __init__(self, context: Context) -> None:
        self._cluster, self._outbox = context.cluster, context.outbox
        self._ledger = DeviceLedger.of(context.cluster)

    def wanted(self, pods: Collection[Pod]) -> dict[str, tuple[Pod, ClaimRecord]]:
        """For pods that fit nowhere: their idle claims that rule out a node, by key."""
        idle = self._ledger.idle_claims(pods)
        return {claim.key: (pod, claim) for pod, claim in idle if self._rules_out_nodes(pod, claim)}

    def request(self, pods: Collection[Pod]) -> None:
        for key, (pod, claim) in self.wanted(pods).items():
            if key not in self._ledger.deallocating:
                self._issue(pod.key, pod.uid, claim)

    def adopt(self, decision: Decision) -> None:
        if isinstance(decision, Deallocate):
            self._ledger.deallocating[decision.claim] = decision

    def repeat(self) -> None:
        for key, earlier in sorted(self._ledger.deallocating.items()):
            self._issue(earlier.pod, earlier.uid, self._ledger.claims[key], repeats=earlier.seq)

    def refused(self, refusal: Refused) -> None:
        """Nobody is woken, since the next attempt would only ask again."""
        for key, each in list(self._ledger.deallocating.items()):
            if (each.epoch, each.seq) == (refusal.epoch, refusal.seq):
                del self._ledger.deallocating[key]

    def save(self) -> list[Deallocate] | None:
        return list(self._ledger.deallocating.values()) or None

    def load(self, saved: Any) -> None:
        for each in msgspec.convert(saved, list[Deallocate]):
            if each.claim in self._ledger.claims:
                self.adopt(each)

    def _issue(self, pod: str, uid: str | None, claim: ClaimRecord, repeats: int | None = None) -> None:
        version = claim.manifest.metadata.resource_version
        about = {"claim": claim.key, "claim_uid": claim.uid, "claim_version": version}
        self.adopt(self._outbox.issue(Deallocate, pod=pod, uid=uid, repeats=repeats, **about))

    def _rules_out_nodes(self, pod: Pod, claim: ClaimRecord) -> bool:
        if claim.extended_for or claim.allocation is None:
            return True
        if self._ledger.is_overdrawn(claim.key, claim.allocation, self._cluster.level_against(pod.priority)):
            return True
        reach = reach_of(claim.allocation)
        return reach is not None and not self._cluster.table.everything.matching_rule(reach).all()
