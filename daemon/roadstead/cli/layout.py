"""Tables and amounts, as every command prints them for people."""

from collections.abc import Sequence

from roadstead.cli.options import printable


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A line for each row, with users' text made safe for a terminal."""
    shown = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in shown]


def rounded(resource: str, amount: float) -> str:
    """CPU is in cores."""
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        return in_bytes(amount)
    return f"{amount:,.3f}".rstrip("0").rstrip(".")


def in_bytes(amount: float) -> str:
    power = max((power for power in range(5) if abs(amount) >= 1024**power), default=0)
    return f"{amount / 1024**power:,.1f}".removesuffix(".0") + ("", "Ki", "Mi", "Gi", "Ti")[power]
