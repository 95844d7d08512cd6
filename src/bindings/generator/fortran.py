"""Writes the Fortran procedures of one face. They are C functions that call its C interface."""

import re
from dataclasses import dataclass, field

from .api import Function
from .kinds import HANDLES, Handle, convert, split_kind

LOGICALS = {"flag", "reorder", "periods", "remain_dims", "commute", "high", "weighted", "is_set", "stop"}
# MPI-1's attribute functions keep default integers.
OLD_ATTRIBUTES = {"Keyval_create", "Attr_put", "Attr_get"}
# These want only the address of a buffer.
BY_ADDRESS = {"Get_address", "Free_mem", "Win_create", "Win_attach", "Win_detach", "Buffer_attach",
              "Comm_attach_buffer", "Session_attach_buffer"}
SINGLE_BUFFERS = {"buf", "buffer", "origin_addr", "result_addr"}
INTEGERS = {"int": "integer", "MPI_Aint": "integer(MPI_ADDRESS_KIND)", "MPI_Count": "integer(MPI_COUNT_KIND)",
            "MPI_Offset": "integer(MPI_OFFSET_KIND)", "double": "double precision"}


@dataclass
class Argument:
    """One parameter. Fortran's argument is NAME_, and `value` is what the C function gets."""

    value: str
    c_type: str = ""  # what NAME_ points to; empty if Fortran has no such argument
    declared: str = ""  # its type in Fortran, or "any", or the name of a type that only mpi_f08 has
    shape: str = ""
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def has_fortran(function: Function) -> bool:
    return not function.flags & {"tool", "conly"}


def _length(length: str) -> str:
    if length.isidentifier():
        return f"*{length}_"
    length = length.replace("sendbuf == RP_IN_PLACE", "FORTRAN_IS(sendbuf_, IN_PLACE)")
    length = re.sub(r"\b(root|count)\b", r"*\1_", length)
    return ("({ const rp_comm *comm = rp_object_find(face_from_fortran(*comm_, RP_KIND_COMM), RP_KIND_COMM); "
            f"comm ? ({length}) : 0; }})")


def _handle(name: str, handle: Handle, length: str, mode: str) -> Argument:
    mpi, at = f"MPI_{handle.mpi}", "[i]" if length else ""
    theirs = f"{name}_[i]" if length else f"*{name}_"
    inward = handle.null_handle if mode == "*" else f"({mpi})face_handle(face_from_fortran({theirs}, {handle.kind}))"
    outward = f"{theirs} = face_to_fortran(face_id({name}{at}));"
    changes = mode in ("*", "&", "-")
    if not length:
        return Argument("&" * changes + name, "int", mpi, "", [f"{mpi} {name} = {inward};"], [outward] * changes)
    loop = f"for (int64_t i = 0; i < {name}_length; i++)"
    before = [f"int64_t {name}_length = {_length(length)};", f"FACE_ARRAY({mpi}, {name}, {name}_length, true);",
              f"{loop} {name}[i] = {inward};"]
    return Argument(name, "int", mpi, "(*)", before, [f"{loop} {outward}"] * changes)


def _text(name: str, c_type: str) -> Argument:
    given = f"{name}_, {name}_size"
    if c_type == "char **[]":
        made = f"FORTRAN_IS({name}_, ARGVS_NULL) ? NULL : fortran_rows({given}, AT_ROOT ? *count_ : 0)"
    elif c_type == "char *[]":
        count = "!AT_ROOT ? 0 : " + ("-1" if name == "argv" else "*count_")
        made = f"FORTRAN_IS({name}_, ARGV_NULL) ? NULL : fortran_strings({given}, {count}, 1)"
    elif c_type.startswith("const"):
        made = f"fortran_string({given}, {int(name != 'name')})"
    else:
        return Argument(name, "char", "character(*)", "", [f"RP_AUTO char *{name} = fortran_room({given});"],
                        [f"fortran_pad({given}, {name});"])
    shape = {"char **[]": "(count,*)", "char *[]": "(*)"}.get(c_type, "")
    return Argument(name, "char", "character(*)", shape, [f"RP_AUTO void *{name} = {made};"])


def _opaque(function: Function, name: str, kind: str, f08: bool) -> Argument:
    number = "int" if function.name in OLD_ATTRIBUTES else "MPI_Aint"
    if name == "attribute_val" and kind.endswith("!"):
        return Argument(f"&{name}", number, INTEGERS[number], "", [f"MPI_Aint {name} = 0;"],
                        [f"if (!code && *flag_) *{name}_ = ({number}){name};"])
    if function.name == "Grequest_start":  # its callbacks may change the program's variable
        return Argument(f"{name}_", number, INTEGERS[number])
    if name in ("attribute_val", "extra_state"):
        return Argument(f"(void *)(intptr_t)*{name}_", number, INTEGERS[number])
    if name == "buffer_addr" and not f08:
        return Argument("&(void *){NULL}", "void", "any")
    return Argument(f"fortran_buffer({name}_)", "void", "any")


def _narrowed(name: str, c_type: str) -> Argument:
    """An address or extent of a function that is older than MPI_ADDRESS_KIND."""
    if c_type.endswith("[]"):
        return Argument(name, "int", before=[f"FACE_ARRAY(MPI_Aint, {name}, *count_, true);",
                                             f"for (int i = 0; i < *count_; i++) {name}[i] = {name}_[i];"])
    if c_type.endswith("*"):
        return Argument(f"&{name}", "int", before=[f"MPI_Aint {name} = 0;"], after=[f"*{name}_ = (int){name};"])
    return Argument(f"*{name}_", "int")


def _number(name: str, base: str, c_type: str) -> Argument:
    element = re.sub(r"const |[ *\[\]3]", "", c_type)
    shape = "(3,*)" if "[3]" in c_type else "(*)" if "[" in c_type or base.startswith("weights") else ""
    plain = Argument(f"(void *){name}_" if shape or "*" in c_type else f"*{name}_", element,
                     "logical" if name in LOGICALS else INTEGERS[element], shape)
    if base.startswith("weights"):
        plain.value = f"fortran_weights({name}_)"
    elif name == "keyval" and c_type == "int":
        plain.value = "FORTRAN_KEY(*keyval_)"
    elif name == "array_of_errcodes":
        plain.value = f"FORTRAN_IS({name}_, ERRCODES_IGNORE) ? NULL : {name}_"
    elif name == "indx" and not shape:
        plain.after = ["if (*indx_ >= 0) ++*indx_;"]
    elif name == "array_of_indices":
        plain.after = [f"for (int i = 0; i < RP_MIN(*outcount_, *count_); i++) {name}_[i]++;"]
    elif name in ("buflen", "pset_len"):  # C counts the NUL
        plain.value, plain.before = f"&{name}", [f"int {name} = *{name}_ ? *{name}_ + 1 : 0;"]
        plain.after = [f"if ({name}) *{name}_ = {name} - 1;"]
    return plain


def argument(function: Function, name: str, kind: str, f08: bool) -> Argument:
    base, length, mode = split_kind(kind)
    c_type = convert(name, kind, function.large).c_type
    if name in ("argc", "argv") and not function.name.startswith("Comm_spawn"):
        return Argument("0")
    if base in HANDLES:
        return _handle(name, HANDLES[base], length, mode)
    if c_type == "MPI_Comm":
        return _handle(name, HANDLES["comm"], "", "")
    if name in ("f_status", "f08_status"):
        return Argument(f"(void *){name}_", "int", "any")
    if "MPI_Status" in c_type:
        return Argument(f"fortran_status({name}_)", "int", "MPI_Status", "(*)" * bool(length))
    if "_function" in c_type:
        return Argument(f"{name}_", "void", "external")
    if "char" in c_type:
        return _text(name, c_type)
    if "void" in c_type:
        return _opaque(function, name, kind, f08)
    if "foreign" in function.flags and "MPI_Aint" in c_type:
        return _narrowed(name, c_type)
    return _number(name, base, c_type)


def arguments(function: Function, f08: bool) -> dict[str, Argument]:
    return {name: argument(function, name, kind, f08) for name, kind in function.parameters}


def is_buffer(name: str, each: Argument) -> bool:
    return each.value == f"fortran_buffer({name}_)" and name not in ("baseptr", "buffer_addr")


def _take_sections(function: Function, given: dict[str, Argument]) -> None:
    """Has the buffers come as descriptors of arrays. An access to a file is done within its call."""
    names, kinds = [*given, "", ""], dict(function.parameters)
    lasting = not function.name.startswith("File_") and ("request" in given or "target_rank" in given)
    for at, name in enumerate(names[:-2]):
        count, datatype, array = names[at + 1], names[at + 2], f"(fortran_array *){name}_"
        if not is_buffer(name, given[name]):
            continue
        made = f"fortran_section_copy({array}, {int('const' not in convert(name, kinds[name], False).c_type)})"
        if function.name.removesuffix("_c") in BY_ADDRESS:
            made = f"{{.address = fortran_buffer(({array})->base)}}"
        elif lasting and name in SINGLE_BUFFERS and count.endswith("count") and datatype.endswith("type"):
            given[count].value, given[count].before = count, [f"MPI_Count {count} = *{count}_;"]
            made = f"fortran_section_lend({array}, &{count}, &{datatype})"
        elif lasting:
            made = f"fortran_section_lend({array}, NULL, NULL)"
        given[name].value = f"{name}.address"
        given[names[-3]].before.append(f"FORTRAN_SECTION {name} = {made};")
    for each in given.values():
        each.before = [line.replace("IS(sendbuf_,", "IS(((fortran_array *)sendbuf_)->base,") for line in each.before]


def has_error(function: Function) -> bool:
    return not function.result and not function.variadic


def _procedure(function: Function, f08: bool, symbols: list[str]) -> list[str]:
    given = arguments(function, f08)
    if "_f08ts" in symbols[0]:
        _take_sections(function, given)
    parameters = [f"{each.c_type} *{name}_" for name, each in given.items() if each.c_type]
    parameters += ["int *ierror"] * has_error(function)
    parameters += [f"size_t {name}_size" for name, each in given.items() if each.c_type == "char"]
    call = f"P{function.c_name}({', '.join(each.value for each in given.values())})"
    speaks = "attribute_val" in given or any(each.declared == "external" for each in given.values())
    language = "RP_OLD_FORTRAN" if function.name in OLD_ATTRIBUTES else "RP_FORTRAN"
    body = [f"return {call};"] if function.result else [
        *(line for each in given.values() for line in each.before),
        *[f"face_language = {language};"] * speaks,
        f"int code = {call};",
        *["face_language = RP_C;"] * speaks,
        *(line for each in given.values() for line in each.after),
        *["if (ierror) *ierror = code;"] * has_error(function)]
    return [f"FACE_EXPORT {function.result or 'void'} {symbols[0]}({', '.join(parameters) or 'void'})", "{",
            *("    " + line for line in body), "}", *(f"FORTRAN_ALIAS({each}, {symbols[0]});" for each in symbols[1:])]


def f08_suffix(function: Function) -> str:
    return "_f08ts" if any(is_buffer(*each) for each in arguments(function, True).items()) else "_f08"


def _mpich_names(function: Function) -> list[str]:
    """Those of its mpi_f08, where version 4 has _large in place of _c."""
    name = function.c_name.lower()
    suffix = f08_suffix(function) + "_"
    names = [name + suffix, *[f"{name[:-2]}{suffix}large_"] * name.endswith("_c")]
    return [prefix + each for each in names for prefix, each in (("p", each.replace("_", "r_", 1)), ("", each))]


def procedures(function: Function, face: str) -> str:
    name = function.c_name.lower()
    classic = [] if name.endswith("_c") else [f"p{name}_", f"{name}_", f"p{name}__", f"{name}__"]
    modern = {"standard": [f"{prefix}{name}{f08_suffix(function)}_" for prefix in ("p", "")],
              "mpich": _mpich_names(function),
              "openmpi": [f"o{name}_f"] * bool(classic)}[face]  # Open MPI's own mpi_f08 library calls these
    if "buffer_addr" not in dict(function.parameters) and not any("_f08ts" in each for each in modern):
        classic, modern = classic + modern, []
    return "\n".join(line for f08, symbols in enumerate((classic, modern)) if symbols
                     for line in _procedure(function, bool(f08), symbols))
