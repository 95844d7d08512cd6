"""Reads api.txt into the full list of functions."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from .constants import read_lines
from .kinds import HANDLES


@dataclass(frozen=True)
class Function:
    name: str  # without MPI_
    parameters: tuple[tuple[str, str], ...]  # names and kinds
    flags: frozenset[str]
    expression: str  # empty if it is not built
    variadic: bool = False
    large: bool = False
    locals: tuple[str, ...] = ()  # C declarations that the expression needs

    @property
    def c_name(self) -> str:
        return ("MPIX_" if "x" in self.flags else "MPI_") + self.name

    @property
    def result(self) -> str:
        """The C type of a function that does not return an error code, else empty."""
        return next((flag[3:] for flag in self.flags if flag.startswith("is:")), "")


def _forms(function: Function) -> list[Function]:
    if "i" not in function.flags:
        return [function]
    parameters = tuple(each for each in function.parameters if each[0] != "status")
    status = ("rp_status *status = NULL;",) if parameters != function.parameters else ()

    def form(name: str, kind: str, *extra: tuple[str, str]) -> Function:
        return replace(function, name=name, parameters=(*parameters, *extra, ("request", "request*")),
                       locals=(*status, f"rp_form form = {{{kind}, request}};"))

    forms = [replace(function, locals=("rp_form form = BLOCKING;",)),
             form("I" + function.name.lower(), "RP_NONBLOCKING")]
    if function.flags & {"init", "info"}:
        forms.append(form(function.name + "_init", "RP_PERSISTENT", *[("info", "info?")] * ("info" in function.flags)))
    return forms


def _for_each_handle(line: str) -> list[str]:
    if "+handles" not in line:
        return [line]
    return [line.replace("KIND_%", h.kind).replace("MPI_%", "MPI_" + h.mpi).replace("%", h.name)
            for h in HANDLES.values()]


def read_api(path: Path) -> list[Function]:
    kinds: dict[str, str] = {}
    lists: dict[str, list[str]] = {}
    functions: list[Function] = []
    for line in (line for entry in read_lines(path) for line in _for_each_handle(entry)):
        head, _, tail = (part.strip() for part in (line + " ").partition(" = "))
        if head.startswith("kind "):
            kinds.update(dict.fromkeys(tail.split(), head[5:]))
            continue
        if head.startswith("list "):
            lists[head[5:]] = tail.split(", ")
            continue
        match = re.fullmatch(r"(\w+)\((.*)\)((?: \+\S+)*)", head)
        if not match:
            raise ValueError(f"{path}: cannot read: {line}")
        words = [each for word in match[2].split(", ") if word for each in lists.get(word, [word])]
        parts = [word.partition(":") for word in words if word != "..."]
        parameters = tuple((name, kind or kinds[name]) for name, _, kind in parts)
        flags = frozenset(flag[1:] for flag in match[3].split())
        for form in _forms(Function(match[1], parameters, flags, tail, "..." in words)):
            functions += [form] + [replace(form, name=form.name + "_c", large=True)] * ("c" in flags)
    return functions
