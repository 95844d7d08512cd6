"""How each kind of parameter is declared, checked and converted. api.txt describes the kinds."""

import re
from dataclasses import dataclass, field


@dataclass
class Handle:
    name: str  # as in MPI_Comm_toint
    mpi: str
    core: str
    error: str
    counted: bool = True  # whether the object counts the program's handles

    @property
    def kind(self) -> str:
        return f"RP_KIND_{self.mpi.upper()}"

    @property
    def null(self) -> str:
        return f"RP_ID_{self.mpi.upper()}_NULL"

    @property
    def null_handle(self) -> str:
        return f"(MPI_{self.mpi})face_handle({self.null})"


HANDLES = {
    "comm": Handle("Comm", "Comm", "rp_comm", "COMM"),
    "type": Handle("Type", "Datatype", "rp_datatype", "TYPE"),
    "errhandler": Handle("Errhandler", "Errhandler", "rp_errhandler", "ERRHANDLER"),
    "file": Handle("File", "File", "rp_file", "FILE"),
    "group": Handle("Group", "Group", "rp_group", "GROUP"),
    "info": Handle("Info", "Info", "rp_info", "INFO"),
    "message": Handle("Message", "Message", "rp_message", "REQUEST", counted=False),
    "op": Handle("Op", "Op", "rp_op", "OP"),
    "request": Handle("Request", "Request", "rp_request", "REQUEST", counted=False),
    "session": Handle("Session", "Session", "rp_session", "SESSION"),
    "win": Handle("Win", "Win", "rp_win", "WIN"),
}

# Pointers that may be one of the ABI's constants.
SPECIAL_POINTERS = {
    "input": ("const void *", "face_buffer"),
    "output": ("void *", "face_buffer"),
    "weights": ("const int *", "face_weights"),
    "weightsout": ("int *", "face_weights"),
}

# The C types of the plain and the large form.
WIDTHS = {
    "count": ("int", "MPI_Count"),
    "number": ("int", "MPI_Count"),
    "unit": ("int", "MPI_Aint"),
    "span": ("MPI_Aint", "MPI_Count"),
    "counts": ("int", "MPI_Count"),
    "displacements": ("int", "MPI_Aint"),
    "spans": ("MPI_Aint", "MPI_Count"),
}


@dataclass
class Conversion:
    """One parameter. The program's argument is NAME_, and `before` defines NAME for the core."""

    c_type: str
    before: list[str] = field(default_factory=list)
    always: list[str] = field(default_factory=list)  # after the call
    on_success: list[str] = field(default_factory=list)
    is_array: bool = False  # converted last, because its length comes from other parameters

    def declare(self, name: str) -> str:
        base, bracket, rest = self.c_type.partition("[")
        return f"{base}{'' if base.endswith('*') else ' '}{name}{bracket}{rest}"


def _need(name: str) -> str:
    return f'if (rp_unlikely(!{name}_)) return face_null("{name}");'


def _handle(name: str, handle: Handle, mode: str) -> Conversion:
    mpi = f"MPI_{handle.mpi}"
    give = f"*{name}_ = ({mpi})face_give({name}_object, {handle.null}, {int(handle.counted and mode == '*')});"
    slot = f"{handle.core} *{name}_object = NULL, **{name} = &{name}_object;"
    if mode == "*":
        return Conversion(f"{mpi} *", [_need(name), slot], [f"if (failure) *{name}_ = {handle.null_handle};"], [give])
    given = f"*{name}_" if mode in ("&", "-") else f"{name}_"
    target = f"{name}_object" if mode == "&" else name
    before = [_need(name)] if mode in ("&", "-") else []
    before += [slot if mode == "&" else f"{handle.core} *{name};",
               f"{target} = rp_object_find(face_id({given}), {handle.kind});"]
    if mode == "0":
        before.append(f"if (rp_unlikely(!{name}) && !count && {given} == {handle.null_handle}) {name} = rp_byte;")
    if mode != "~":
        excuse = f" && {given} != {handle.null_handle}" if mode in ("?", "&") else ""
        before.append(f'if (rp_unlikely(!{target}{excuse})) return face_bad(RP_ERR_{handle.error}, "{name}", "{mpi}");')
    if mode == "-":
        before.append(f'if (!face_take_back({name})) return face_bad(RP_ERR_{handle.error}, "{name}", "{mpi}");')
        always = [f"if (failure) ((rp_object *){name})->handles++;"]
        return Conversion(f"{mpi} *", before, always, [f"*{name}_ = {handle.null_handle};"])
    if mode == "&":
        return Conversion(f"{mpi} *", before, [f"if (!{name}_object) *{name}_ = {handle.null_handle};"])
    return Conversion(mpi, before)


def _array(name: str, c_type: str, element: str, length: str, fill: str, drain: str, optional: bool) -> Conversion:
    """`fill` and `drain` are statements about element i. An optional array is NULL for the core if it is NULL here."""
    loop = f"for (int64_t i = 0; {name} && i < {name}_length; i++)"
    before = [f"int64_t {name}_length = {length};", f"FACE_ARRAY({element}, {name}, {name}_length, {name}_);",
              f"{loop} {fill}"]
    if not optional:
        before.insert(1, f'if ({name}_length > 0 && !{name}_) return face_null("{name}");')
    return Conversion(f"{c_type}[]", before, [f"{loop} {drain}"] if drain else [], is_array=True)


def _handles(name: str, handle: Handle, length: str, mode: str) -> Conversion:
    mpi, at, given = f"MPI_{handle.mpi}", f"{name}[i]", f"{name}_[i]"
    find = f"({at} = rp_object_find(face_id({given}), {handle.kind}))"
    bad = f'return face_bad_element(RP_ERR_{handle.error}, "{name}", i, "{mpi}");'
    checked = f"if (rp_unlikely(!{find} && {given} != {handle.null_handle})) {bad}"
    fill = {"*": f"{at} = NULL;", "~": f"{find};"}.get(mode, checked)
    drain = {
        "*": f"if ({at}) {given} = ({mpi})face_give({at}, {handle.null}, {int(handle.counted)});",
        "&": f"if (!{at}) {given} = {handle.null_handle};",
    }.get(mode, "")
    return _array(name, mpi if drain else f"const {mpi}", f"{handle.core} *", length, fill, drain, mode in "*~")


def _constant(name: str, group: str, length: str, mode: str) -> Conversion:
    inward, outward = f"face_{group}_in", f"face_{group}_out"
    if length and mode:
        return _array(name, "int", "int", length, f"{name}[i] = 0;", f"{name}_[i] = {outward}({name}[i]);", True)
    if length:
        return _array(name, "const int", "int", length, f"{name}[i] = {inward}({name}_[i]);", "", True)
    if not mode:
        return Conversion("int", [f"int {name} = {inward}({name}_);"])
    slot = f"int {name}_value = {f'{inward}(*{name}_)' if mode == '&' else 0}, *{name} = &{name}_value;"
    return Conversion("int *", [_need(name), slot], on_success=[f"*{name}_ = {outward}({name}_value);"])


def _status(name: str, length: str, mode: str) -> Conversion:
    if length:
        drain = f"face_status_out(&{name}[i], &{name}_[i]);"
        return _array(name, "MPI_Status", "rp_status", length, f"{name}[i].filled = false;", drain, True)
    out = [f"face_status_out(&{name}_value, {name}_);"] if mode else []
    if mode == "*":
        return Conversion("MPI_Status *",
                          [f"rp_status {name}_value = {{0}}, *{name} = {name}_ ? &{name}_value : NULL;"], out)
    before = [_need(name), f"rp_status {name}_value = face_status_in({name}_), *{name} = &{name}_value;"]
    return Conversion("MPI_Status *" if mode else "const MPI_Status *", before, out)


def _number(name: str, base: str, mode: str, large: bool) -> Conversion:
    c_type = WIDTHS[base][large]
    if base.endswith("s"):
        return Conversion(f"const {c_type}[]", [f"rp_ints {name} = {{{name}_, {int(c_type != 'int')}}};"])
    if not mode:
        check = [f'if (rp_unlikely({name} < 0)) return face_negative("{name}", {name});'] if base == "count" else []
        return Conversion(c_type, [f"int64_t {name} = {name}_;", *check])
    slot = f"int64_t {name}_value = {f'*{name}_' if mode == '&' else 0}, *{name} = &{name}_value;"
    result = f"face_narrow({name}_value)" if c_type == "int" else f"{name}_value"
    return Conversion(f"{c_type} *", [_need(name), slot], on_success=[f"*{name}_ = {result};"])


def split_kind(kind: str) -> tuple[str, ...]:
    """Its base, length and ending, which are all empty for most C types."""
    match = re.fullmatch(r"(@?[a-z]+)(?:\[(.+)\])?([?~*&0-]?)", kind)
    return match.groups("") if match else ("", "", "")


def convert(name: str, kind: str, large: bool) -> Conversion:
    base, length, mode = split_kind(kind)
    if base in HANDLES:
        return _handles(name, HANDLES[base], length, mode) if length else _handle(name, HANDLES[base], mode)
    if base.startswith("@"):
        return _constant(name, base[1:], length, mode)
    if base == "status":
        conversion = _status(name, length, mode)
        conversion.before.insert(0, f"if ({name}_ == MPI_STATUS_IGNORE) {name}_ = NULL;")
        return conversion
    if base in SPECIAL_POINTERS:
        c_type, function = SPECIAL_POINTERS[base]
        return Conversion(c_type, [f"{c_type}{name} = {function}({name}_);"])
    if base in WIDTHS:
        return _number(name, base, mode, large)
    c_type = kind.rstrip("!").split("|")[-1 if large else 0]
    return Conversion(c_type, [_need(name)] * kind.endswith("!") + [f"__auto_type {name} = {name}_;"])
