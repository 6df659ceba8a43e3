"""Kubernetes quantities, parsed exactly. CPU is counted in thousandths and all else in whole units."""

import re
from functools import lru_cache

from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead_schemas.meta import Quantities, Quantity

CPU, MEMORY, PODS, GPU = "cpu", "memory", "pods", "nvidia.com/gpu"
EVERY_NODE_HAS = frozenset({CPU, MEMORY, PODS})

Amounts = dict[str, int]

# An API server takes any size, and its scheduler stops counting at 2^63.
_MAX_THOUSANDTHS = 10**33
_MAX_DIGITS = 64
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_USUAL = {"m": 1, "": 1000, "Ki": 1000 << 10, "Mi": 1000 << 20, "Gi": 1000 << 30}
_QUANTITY = re.compile(
    r"([+-]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]{0,64}))?(?:[eE]([+-]?[0-9]{1,64})|([KMGTPE]i|[numkMGTPE]?))"
)


@lru_cache(maxsize=4096, typed=True)
def parse_thousandths(quantity: Quantity, finer: int = 1) -> int:
    """The value in thousandths, times `finer`, rounded up. Anything above 1e30 counts as that."""
    text = str(quantity).strip()
    number = text.rstrip("mKMGi")
    if len(number) < 16 and number.isascii() and number.isdigit() and text[len(number) :] in _USUAL:
        return int(number) * _USUAL[text[len(number) :]] * finer
    parts = _QUANTITY.fullmatch(text)
    if parts is None:
        raise InvalidFieldError("", f"{quoted(quantity)} is not a quantity such as 2, 500m, 128Mi or 1G")
    sign, whole, fraction, exponent, suffix = parts.groups("")
    significant = (whole + fraction).lstrip("0")
    digits = int(significant[:_MAX_DIGITS] or 0) * finer << _BINARY.get(suffix, 0)
    if digits and sign == "-":
        raise InvalidFieldError("", f"{quoted(quantity)} is negative")
    power = int(exponent or _DECIMAL.get(suffix, 0)) + 3 - len(fraction) + len(significant[_MAX_DIGITS:])
    # Beyond these bounds the outcome is the same, and 10 ** power would take for ever.
    power = max(-2 * _MAX_DIGITS, min(power, 2 * _MAX_DIGITS))
    thousandths: int = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    return min(thousandths, _MAX_THOUSANDTHS)


def parse_all_thousandths(quantities: Quantities, path: str) -> Amounts:
    parsed = {}
    for resource, quantity in quantities.items():
        try:
            parsed[resource] = parse_thousandths(quantity)
        except InvalidFieldError as error:
            raise error.under(f"{path}.{resource}") from None
    return parsed


def at_least_zero(quantity: Quantity) -> Quantity:
    """For the few fields where an API server allows a negative quantity."""
    return 0 if str(quantity).startswith("-") else quantity


def floored(quantities: Quantities) -> Quantities:
    return {name: at_least_zero(quantity) for name, quantity in quantities.items()}


def in_units(thousandths: Amounts) -> Amounts:
    return {name: value if name == CPU else -(-value // 1000) for name, value in thousandths.items()}


def parse_amounts(quantities: Quantities, path: str) -> Amounts:
    return in_units(parse_all_thousandths(quantities, path))


def format_amount(resource: str, amount: int) -> str:
    """The shortest exact spelling of an amount, for people."""
    if resource == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    for suffix, shift in reversed(_BINARY.items()):
        if amount and amount % (1 << shift) == 0 and "/" not in resource and resource != PODS:
            return f"{amount >> shift}{suffix}"
    return str(amount)
