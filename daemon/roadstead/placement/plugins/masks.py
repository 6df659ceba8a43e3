"""For filters that give each node at most one reason."""

from collections.abc import Iterable, Iterator

from roadstead.plugins import Mask


def first_reasons(reasons: Iterable[tuple[str, Mask]]) -> Iterator[tuple[str, Mask]]:
    """Each reason with only the nodes that no earlier one refused."""
    refused: Mask | None = None
    for reason, failing in reasons:
        # Between booleans, greater means "and not".
        yield reason, failing if refused is None else failing > refused
        refused = failing if refused is None else refused | failing
