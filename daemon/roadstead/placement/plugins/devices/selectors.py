"""CEL expressions that select devices. The evaluator is imported when the first one is compiled."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from roadstead.placement.plugins.devices.cel_library import functions

_MISSING = "device selectors need the Python package cel-expr-python, which is not installed"
_EXTENSIONS = ("bindings", "lists", "optional", "regex", "sets", "strings", "two-var-comprehensions")
_MAX_LENGTH = 10 * 1024
# The evaluator limits iterations and nesting, but not how large a value grows.
_MAX_BYTES, _DEVICE_BYTES = 2**24, 2048

_STRING = r"""[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")|""" + "|".join(
    rf"{quote}(?:\\.|[^\\])*?{quote}" for quote in ("'''", '"""', "'", '"')
)
_STRING_OR_COMMENT = re.compile(rf"({_STRING})|//[^\n]*", re.DOTALL)
_DOMAIN = re.compile(r"""\b(attributes|capacity)\s*(?:\[\??\s*['"]([^'"]*)['"]|\.\s*(\w+)\b(?!\s*\())""")
_BINDER = re.compile(r"\.\s*(?:bind|all|exists\w*|filter|map|sortBy|transform\w+|opt\w*Map)\s*\(([\w\s,]*),")
_GROWER = re.compile(r"\.\s*(replace|join|format|range)\s*\((?:(?:'\d+'\s*,\s*)?'?(\d+)'?\s*\))?(\s*\))?")


class Selector:
    def __init__(self, expression: str) -> None:
        self.expression = expression
        # Why it cannot be evaluated at all.
        self.flaw = ""
        # To CEL, a domain that a device lacks is an empty map.
        self._domains = {(field, indexed or named) for field, indexed, named in _DOMAIN.findall(expression)}
        if len(expression) > _MAX_LENGTH or _may_grow_too_large(expression):
            self.flaw = "the selector is too costly to evaluate"
            return
        try:
            self._program = _environment().compile(expression)
        except ImportError:
            self.flaw = _MISSING
        except (RuntimeError, ValueError) as error:
            self.flaw = f"the selector does not compile: {_cause(error)}"

    def judge(self, device: Mapping[str, Any]) -> bool | str:
        """Whether it selects the device, or the cause of an error."""
        if self.flaw:
            return self.flaw
        for field, domain in self._domains:
            if domain not in device[field]:
                device = {**device, field: device[field] | {domain: {}}}
        try:
            result = self._program.eval(data={"device": device})
            value = result.value()
        except (RuntimeError, ValueError) as error:
            return _cause(error)
        if isinstance(value, bool):
            return value
        return _cause(value) if result.type().name() == "ERROR" else "the result is not a boolean"


selector_of = lru_cache(maxsize=4096)(Selector)


@cache
def _environment() -> Any:
    from cel_expr_python import cel  # noqa: PLC0415

    config = cel.NewEnvConfigFromYaml("extensions:\n" + "".join(f"- name: {name}\n" for name in _EXTENSIONS))
    # RE2 takes linear time, where Python's own expressions may take for ever.
    extract = cel.NewEnv(
        config=config, variables=dict.fromkeys(("text", "pattern"), cel.Type.STRING)
    ).compile("regex.extractAll(text, pattern)")

    def find_all(text: str, pattern: str) -> list[str]:
        ungrouped = re.sub(
            r"\\.|\[\^?\]?[^\]]*\]|(\((?!\?))", lambda part: "(?:" if part[1] else part[0], pattern
        )
        found = extract.eval(data={"text": text, "pattern": ungrouped}).plain_value()
        if not isinstance(found, list):
            raise ValueError(_cause(found))
        return list(map(str, found))

    overloads: dict[str, list[Any]] = {}
    for name, parameters, result, function in functions(find_all):
        types = [cel.Type(each) for each in parameters.split()]
        overloads.setdefault(name.lstrip("."), []).append(
            cel.Overload(f"{name} {parameters}", cel.Type(result), types, name.startswith("."), function)
        )
    library = cel.CelExtension("kubernetes", [cel.FunctionDecl(*each) for each in overloads.items()])
    return cel.NewEnv(config=config, variables={"device": cel.Type("map<string,dyn>")}, extensions=[library])


def _may_grow_too_large(expression: str) -> bool:
    """A value can be repeated once for each use of a variable, and by a few functions for each character."""
    code = _STRING_OR_COMMENT.sub(lambda part: f"'{len(part[0])}'" if part[1] else " ", expression)
    binders = [re.findall(r"\w+", names) for names in _BINDER.findall(code)]
    size = len(expression) + _DEVICE_BYTES
    for name in {name for names in binders for name in names}:
        declared = sum(names.count(name) for names in binders)
        uses = len(re.findall(rf"(?<![\w.]){name}\b", code)) - declared
        # The product is largest when the uses are spread evenly over the variables of this name.
        size *= max(-(-uses // declared), 1) ** declared
    for function, literal, is_bare in _GROWER.findall(code):
        if size <= _MAX_BYTES and not is_bare:
            size *= 200 if function == "format" else int(literal[:20]) + 1 if literal else size
    return size > _MAX_BYTES


def _cause(error: object) -> str:
    line = str(error).partition("\n")[0]
    return re.sub(r"^(?:[A-Z_]+: )+(?:<input>:)?| \[[A-Z_]+\]$", "", line)[:200]
