"""A decision as one line for people."""

from roadstead.cli.options import printable
from roadstead_schemas import Decision
from roadstead_schemas import decisions as kinds


def decision_line(decision: Decision) -> str:
    return printable(f"{decision.seq:>6}  {type(decision).__name__:<13}  {_details(decision)}")


def _details(decision: Decision) -> str:
    match decision:
        case kinds.Bind(devices=devices):
            gpus = f", GPU {','.join(map(str, devices))}" if devices else ""
            claimed = [
                result.device
                for each in decision.resource_claims
                for result in each.allocation.devices.results
            ]
            return f"{decision.pod} on {decision.node}" + (f", with {' '.join(claimed)}" if claimed else gpus)
        case kinds.Deallocate():
            return f"{decision.claim} for {decision.pod}"
        case kinds.Unschedulable():
            return f"{decision.pod}: {decision.message}"
        case kinds.Nominate():
            return f"{decision.pod} for {decision.node}" if decision.node else f"{decision.pod}: withdrawn"
        case kinds.Evict(beneficiary=beneficiary):
            sake = f" for {beneficiary}" if beneficiary else ""
            return f"{decision.pod} from {decision.node}{sake} ({decision.reason})"
        case kinds.Admit():
            return f"{decision.workload} to {decision.queue}" if decision.queue else decision.workload
        case kinds.Inadmissible() | kinds.Reserve():
            return f"{decision.workload}: {decision.message}"
        case kinds.Migration():
            return f"{decision.job}: {decision.pod} {decision.phase} {decision.reason}".rstrip()
        case kinds.Resync():
            return decision.reason
        case kinds.Synced():
            return decision.id
