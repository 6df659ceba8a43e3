"""When an invalid version of an owner or a Workload is stored, in spite of its rejection."""

from msgspec.structs import replace

from roadstead.model.pod import controller_of
from roadstead.wire import InvalidFieldError
from roadstead.wire.invalid_owners import may_queue_pods, problem_of, with_problem, without_spec
from roadstead.workloads.kinds.declared import QUEUE_NAME
from roadstead_schemas.batch import CustomJob
from roadstead_schemas.meta import Object, ObjectMeta


def kept_of(invalid: Object, old: Object | None, fault: InvalidFieldError) -> Object | None:
    """Its metadata and its problem, or None if what is stored already should stay."""
    if not may_queue_pods(invalid):
        return None
    if isinstance(invalid, CustomJob) and invalid.problem:
        # A bridge sends the same as a valid event, so both routes come to one state.
        return invalid
    metadata = invalid.metadata
    if old is not None:
        # A label or an owner that is missing may only have been unreadable.
        owners = metadata.owner_references or old.metadata.owner_references
        metadata = replace(metadata, labels=old.metadata.labels | metadata.labels, owner_references=owners)
        if not problem_of(old) and _way_to_queue(metadata) == _way_to_queue(old.metadata):
            return None
    return with_problem(without_spec(invalid, metadata), str(fault).removeprefix("object."))


def _way_to_queue(metadata: ObjectMeta) -> object:
    return metadata.labels.get(QUEUE_NAME), controller_of(metadata)
