"""Writes mpif.h and the modules mpi and mpi_f08, for the standard ABI. The modules hold no code."""

from .api import Function
from .constants import Constants
from .fortran import INTEGERS, Argument, arguments, f08_suffix, has_error, is_buffer
from .kinds import HANDLES

KINDS = {"ADDRESS_KIND": 8, "OFFSET_KIND": 8, "COUNT_KIND": 8, "INTEGER_KIND": 4,
         "STATUS_SIZE": 8, "SOURCE": 1, "TAG": 2, "ERROR": 3}
SPECIALS = {"BOTTOM": ("integer", ""), "IN_PLACE": ("integer", ""), "BUFFER_AUTOMATIC": ("integer", ""),
            "ERRCODES_IGNORE": ("integer", "(1)"), "UNWEIGHTED": ("integer", "(1)"),
            "WEIGHTS_EMPTY": ("integer", "(1)"), "ARGV_NULL": ("character", "(1)"),
            "ARGVS_NULL": ("character", "(1,1)"), "STATUS_IGNORE": ("integer", "(8)"),
            "STATUSES_IGNORE": ("integer", "(8,1)")}
CALLBACKS = [f"MPI_{kind}{action}_FN" for kind in ("", "COMM_", "TYPE_", "WIN_")
             for action in ("NULL_COPY", "DUP", "NULL_DELETE")] + ["MPI_CONVERSION_FN_NULL"]
SIZED = {"integer": (1, 2, 4, 8), "real": (4, 8, 16), "complex": (4, 8, 16), "logical": (4,), "character": (1,)}

ADDRESS = INTEGERS["MPI_Aint"]
OBJECTS = {"Comm": "Comm", "Type": "Datatype", "Win": "Win"}
# The interfaces of callbacks in mpi_f08, as the types of their arguments.
ABSTRACT = {
    "User_function": ["type(c_ptr), value"] * 2 + ["integer", "type(MPI_Datatype)"],
    "User_function_c": ["type(c_ptr), value"] * 2 + [INTEGERS["MPI_Count"], "type(MPI_Datatype)"],
    "Grequest_query_function": [ADDRESS, "type(MPI_Status)", "integer"],
    "Grequest_free_function": [ADDRESS, "integer"],
    "Grequest_cancel_function": [ADDRESS, "logical", "integer"],
    **{f"{name}_copy_attr_function": [f"type(MPI_{mpi})", "integer", *[ADDRESS] * 3, "logical", "integer"]
       for name, mpi in OBJECTS.items()},
    **{f"{name}_delete_attr_function": [f"type(MPI_{mpi})", "integer", ADDRESS, ADDRESS, "integer"]
       for name, mpi in OBJECTS.items()},
    **{f"{name}_errhandler_function": [f"type(MPI_{name})", "integer"] for name in ("Comm", "Win", "File", "Session")},
}


def _parameter(name: str, value: object, declared: str = "integer") -> list[str]:
    return [f"{declared} MPI_{name}", f"parameter (MPI_{name}={value})"]


def _constants(table: Constants, f08: bool) -> list[str]:
    lines = [line for name, value in KINDS.items() for line in _parameter(name, value)]
    for each in table.integers():
        if not each.name.startswith(("T_", "F_")):
            declared = "integer(8)" if each.name == "DISPLACEMENT_CURRENT" else "integer"
            lines += _parameter(each.name, each.value, declared)
    for mpi, group in table.handles.items():
        for each in group:
            lines += (_parameter(each.name, f"{mpi}({each.value})", f"type({mpi})") if f08
                      else _parameter(each.name, each.value))
    for name in ("SUBARRAYS_SUPPORTED", "ASYNC_PROTECTS_NONBLOCKING"):
        lines += _parameter(name, ".true." if f08 else ".false.", "logical")
    for name, (declared, shape) in SPECIALS.items():
        block = f"mpi_fortran_{name.lower()}"
        if f08 and name.startswith("STATUS"):
            shape = "(1)" * (name != "STATUS_IGNORE")
            lines.append(f'type(MPI_Status), bind(C, name="{block}_") :: MPI_{name}{shape}')
        else:
            lines += [f"{declared} MPI_{name}{shape}", f"common /{block}/ MPI_{name}"]
    return lines + [f"external {name}" for name in CALLBACKS]


def header(table: Constants, functions: list[Function]) -> str:
    """Fits both fixed and free form."""
    lines = _constants(table, False)
    for function in functions:
        for name in (function.c_name, "P" + function.c_name) if function.result else ():
            lines += [f"{INTEGERS[function.result]} {name}", f"external {name}"]
    return "\n".join("      " + line for line in lines)


def _declaration(name: str, each: Argument, f08: bool) -> list[str]:
    if f08 and is_buffer(name, each):
        return [f"type(*), dimension(..), asynchronous :: {name}"]
    if each.declared == "any":
        return [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}", f"type(*), dimension(*) :: {name}"]
    if each.declared.startswith("MPI_") and f08:
        return [f"type({each.declared}) :: {name}{each.shape}"]
    if each.declared == "MPI_Status":
        return [f"integer :: {name}(MPI_STATUS_SIZE{',*' * bool(each.shape)})"]
    return [f"{'integer' if each.declared.startswith('MPI_') else each.declared} :: {name}{each.shape}"]


def _interface(name: str, names: list[str], declarations: list[str], result: str = "") -> list[str]:
    word = "function" if result else "subroutine"
    return [f"{result} {word} {name}({', &'.join(chr(10) + each for each in names).lstrip()})", "import",
            *declarations, f"end {word}"]


def _specific(function: Function, name: str, f08: bool) -> list[str]:
    given = {name: each for name, each in arguments(function, f08).items() if each.c_type}
    lines = [line for name, each in given.items() for line in _declaration(name, each, f08)]
    lines += [f"integer{', optional' * f08} :: ierror"] * has_error(function)
    return _interface(name, [*given, *["ierror"] * has_error(function)], lines, INTEGERS.get(function.result, ""))


def _looks(function: Function) -> list[tuple[str, str]]:
    """What a generic interface can tell apart. An address and a count are the same kind of integer."""
    return [(each.declared.replace("ADDRESS", "COUNT"), each.shape) for each in arguments(function, True).values()]


def _generics(functions: list[Function], prefix: str) -> list[str]:
    groups: dict[str, list[Function]] = {}
    for function in functions:
        has_callback = any(declared == "external" for declared, _ in _looks(function))
        group = groups.setdefault(function.c_name if has_callback else function.c_name.removesuffix("_c"), [])
        group += [function] * (not group or _looks(function) != _looks(group[0]))
    return [line for name, group in groups.items() for line in (
        f"interface {prefix}{name}",
        *(line for each in group for line in _specific(each, prefix + each.c_name + f08_suffix(each), True)),
        "end interface")]


def _types() -> list[str]:
    lines = ["type, bind(C) :: MPI_Status", "integer(c_int) :: MPI_SOURCE, MPI_TAG, MPI_ERROR, hidden(5)", "end type"]
    for handle in HANDLES.values():
        lines += [f"type, bind(C) :: MPI_{handle.mpi}", "integer(c_int) :: MPI_VAL", "end type"]
    for operator in ("eq", "ne"):
        lines.append(f"interface operator(.{operator}.)")
        for handle in HANDLES.values():
            lines += _interface(f"MPI_{handle.mpi}_{operator}", ["a", "b"],
                                [f"type(MPI_{handle.mpi}), intent(in) :: a, b"], "elemental logical")
        lines.append("end interface")
    return lines


def _extras() -> list[str]:
    lines = ["interface MPI_Sizeof"]
    for name, kinds in SIZED.items():
        for kind in kinds:
            lines += _interface(f"MPI_Sizeof_{name}{kind}", ["x", "size", "ierror"],
                                [f"{name}(kind={kind}) :: x(..)", "integer :: size", "integer, optional :: ierror"])
    sync = _interface("MPI_F_sync_reg", ["buf"], _declaration("buf", Argument("", "", "any"), True))
    return [*lines, "end interface", "interface", *sync, "end interface"]


def _abstract() -> list[str]:
    lines = ["abstract interface"]
    for name, types in ABSTRACT.items():
        names = [f"a{i}" for i in range(len(types))]
        lines += _interface(f"MPI_{name}", names, [f"{declared} :: {each}" for declared, each in zip(types, names)])
    return lines + ["end interface"]


def modules(table: Constants, functions: list[Function]) -> str:
    classic = [line for prefix in ("", "P") for each in functions if not each.name.endswith("_c")
               for line in _specific(each, prefix + each.c_name, False)]
    return "\n".join([
        "module mpi_types", "use, intrinsic :: iso_c_binding, only: c_int", "private :: c_int", *_types(), *_extras(),
        "end module",
        "module mpi", "use mpi_types", "implicit none", *_constants(table, False),
        "interface", *classic, "end interface", "end module",
        "module mpi_f08", "use, intrinsic :: iso_c_binding, only: c_ptr", "use mpi_types", "implicit none",
        "private :: c_ptr", *_constants(table, True), *_abstract(),
        *_generics(functions, ""), *_generics(functions, "P"), "end module"])
