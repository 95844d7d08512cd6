"""The constants of MPI, as the core and each ABI see them."""

from dataclasses import dataclass, field
from pathlib import Path

# Groups in which a value that is no constant is an ordinary number, and passes through a face unchanged.
OPEN_GROUPS = {"error", "rank", "tag", "keyval", "darg"}
# Groups whose values are or-ed.
BIT_GROUPS = {"mode", "assertion"}
# Groups that never pass through the core as values.
PLAIN_GROUPS = {"int", "limit", "version"}


def read_lines(path: Path) -> list[str]:
    """The lines of a table without comments and blanks, each joined with the indented lines after it."""
    lines: list[str] = []
    for line in path.read_text().splitlines():
        if line.startswith(" "):
            lines[-1] += " " + line.strip()
        elif line and not line.startswith("#"):
            lines.append(line)
    return lines


@dataclass
class Constant:
    name: str
    value: int
    core: int
    text: str


@dataclass
class Constants:
    groups: dict[str, list[Constant]] = field(default_factory=dict)
    handles: dict[str, list[Constant]] = field(default_factory=dict)
    casts: dict[str, list[Constant]] = field(default_factory=dict)

    def integers(self) -> list[Constant]:
        return list({constant.name: constant for group in self.groups.values() for constant in group}.values())

    def translated(self) -> dict[str, list[Constant]]:
        return {name: group for name, group in self.groups.items() if name not in PLAIN_GROUPS}


def read_constants(path: Path) -> Constants:
    table = Constants()
    known: dict[str, Constant] = {}
    section: list[Constant] = []
    for line in read_lines(path):
        if line.startswith("["):
            sort, _, c_type = line.strip("[]").partition(" ")
            sections = {"handle": table.handles, "cast": table.casts}.get(sort, table.groups)
            section = sections.setdefault(c_type or sort, [])
            continue
        name, value, text = (line.split(" ", 2) + ["", ""])[:3]
        if value:
            known[name] = Constant(name, int(value), int(text[5:] if text.startswith("core=") else value), text)
        section.append(known[name])
    return table


@dataclass
class Symbol:
    """An exported object whose address is a handle."""

    constant: str
    name: str
    fortran: str
    handle_type: str
    size: int


@dataclass
class Abi:
    name: str
    values: dict[str, int] = field(default_factory=dict)
    symbols: list[Symbol] = field(default_factory=list)

    def value(self, constant: Constant) -> int:
        return self.values.get(constant.name, constant.value)


def read_abi(directory: Path, name: str) -> Abi:
    abi = Abi(name)
    handle_type, size = "", 0
    for line in [] if name == "standard" else read_lines(directory / f"{name}.txt"):
        first, second, *rest = line.split()
        if rest:
            abi.symbols.append(Symbol(first, second, rest[0], handle_type, size))
        elif first.startswith("MPI_"):
            handle_type, size = first, int(second)
        else:
            abi.values[first] = int(second, 0)
    return abi


def core_header(table: Constants) -> str:
    lines = ["#ifndef RP_MPI_CONSTANTS_H", "#define RP_MPI_CONSTANTS_H", "enum {"]
    lines += [f"    RP_{constant.name} = {constant.core}," for constant in table.integers()]
    lines += [f"    RP_ID_{each.name} = {each.value}," for group in table.handles.values() for each in group]
    lines += ["};", "typedef enum {"]
    lines += [f"    RP_GROUP_{name.upper()}," for name in table.translated()]
    lines += ["} rp_constant_group;", "#define RP_ERROR_TEXTS \\"]
    lines += [f'    [RP_{c.name}] = "MPI_{c.name}: {c.text}", \\' for c in table.groups["error"] if c.text]
    return "\n".join(lines + ["", "#endif"])


def definitions(table: Constants, abi: Abi) -> str:
    """The constants as a program sees them. A foreign face has no use for the names of its handles."""
    lines = [f"#define MPI_{constant.name} ({abi.value(constant)})" for constant in table.integers()]
    lines = [line if "(-" in line else line.replace("(", "").replace(")", "") for line in lines]
    for c_type, group in {**table.casts, **(table.handles if abi.name == "standard" else {})}.items():
        lines += [f"#define MPI_{constant.name} (({c_type}){abi.value(constant)})" for constant in group]
    return "\n".join(lines)


def _switch(function: str, pairs: dict[int, str], otherwise: str) -> list[str]:
    cases = [f"    case {value}: return {result};" for value, result in pairs.items()]
    return [f"static inline int {function}(int value)", "{", "    switch (value) {", *cases,
            f"    default: return {otherwise};", "    }", "}"]


def _bits(function: str, pairs: dict[int, int]) -> list[str]:
    terms = [f"(value & {bit} ? {result} : 0)" for bit, result in pairs.items()]
    return [f"static inline int {function}(int value)", "{",
            f"    return value & ~{sum(pairs)} ? INT32_MIN : {' | '.join(terms)};", "}"]


def translators(table: Constants, abi: Abi) -> str:
    """C functions that turn each group's values into the core's and back."""
    lines: list[str] = []
    for name, group in table.translated().items():
        if name in BIT_GROUPS:
            lines += _bits(f"face_{name}_in", {abi.value(c): c.core for c in group})
            lines += _bits(f"face_{name}_out", {c.core: abi.value(c) for c in group})
            continue
        inward = {abi.value(c): str(c.core) for c in sorted(group, key=lambda c: -c.core)}
        # A number that is special only to the core must not be taken for that constant.
        inward.update({c.core: "INT32_MIN" for c in group if c.core not in inward})
        if name in OPEN_GROUPS:
            inward = {value: result for value, result in inward.items() if str(value) != result}
        outward = {c.core: str(abi.value(c)) for c in group if c.core != abi.value(c)}
        others_in, others_out = "value" if name in OPEN_GROUPS else "INT32_MIN", "value"
        last = group[-1]
        if name == "error" and (shift := abi.value(last) - last.core) > 0:  # the program's codes lie above the last
            others_in = f"value > {abi.value(last)} ? value - {shift} : value"
            others_out = f"value > {last.core} ? value + {shift} : value"
        lines += _switch(f"face_{name}_in", inward, others_in) + _switch(f"face_{name}_out", outward, others_out)
    cases = " ".join(f"X({name.upper()}, {name})" for name in table.translated())
    return "\n".join(lines + [f"#define FACE_GROUPS(X) {cases}"])


def handle_list(table: Constants, abi: Abi) -> str:
    """Handles as X(object number, value), or exported objects as X(symbol, size, kind, number, Fortran value)."""
    if not abi.symbols:
        return "#define FACE_HANDLES(X) " + " ".join(f"X({c.value}, {abi.values[c.name]}U)" for group in
                                                     table.handles.values() for c in group if c.name in abi.values)
    rows = [
        f"    X({s.name}, {s.size}, RP_KIND_{s.handle_type[4:].upper()}, "
        f"{0 if s.constant == '-' else 'RP_ID_' + s.constant}, {-1 if s.fortran == '-' else s.fortran}) \\"
        for s in abi.symbols
    ]
    return "\n".join(["#define FACE_SYMBOLS(X) \\", *rows, ""])
