"""Writes the C for the functions of one face."""

from .api import Function
from .kinds import HANDLES, convert


def _signature(function: Function, name: str, suffix: str) -> str:
    declarations = [convert(each, kind, function.large).declare(each + suffix) for each, kind in function.parameters]
    return f"{function.result or 'int'} {name}({', '.join(declarations + ['...'] * function.variadic) or 'void'})"


def prototypes(functions: list[Function]) -> str:
    return "\n".join(_signature(f, prefix + f.c_name, "") + ";" for prefix in ("", "P") for f in functions)


def _body(function: Function) -> list[str]:
    if not function.expression:
        return ["return face_unsupported();"]
    conversions = [convert(name, kind, function.large) for name, kind in function.parameters]
    conversions.sort(key=lambda each: each.is_array)
    return [
        f"const bool large = {int(function.large)};",
        *["RP_TRY(rp_tool_check());"] * ("tool" in function.flags and function.name != "T_init_thread"),
        *(line for each in conversions for line in each.before),
        *function.locals,
        f"int failure = {function.expression};",
        *(line for each in conversions for line in each.always),
        "if (rp_unlikely(failure)) return failure;",
        *(line for each in conversions for line in each.on_success),
        "return RP_SUCCESS;",
    ]


def _culprit(function: Function) -> str:
    """The number of the object whose error handler applies, or that of the handler itself."""
    if function.name in ("File_open", "File_delete") or function.name.startswith("Register_datarep"):
        return "RP_ID_FILE_NULL"
    for name, kind in function.parameters:
        base = kind.rstrip("-?")
        if base in ("comm", "win", "file", "session", "errhandler") and kind != "errhandler-":
            null = HANDLES[base].null
            given = f"({name}_ ? face_id(*{name}_) : {null})" if kind.endswith("-") else f"face_id({name}_)"
            return f"rp_object_find({given}, RP_KIND_FILE) ? {given} : {null}" if base == "file" else given
    return "0"


def _block(signature: str, lines: list[str]) -> list[str]:
    return [signature, "{", *("    " + line for line in lines), "}"]


def definition(function: Function) -> str:
    name = function.c_name
    alias = f'FACE_EXPORT __typeof__(P{name}) {name} __attribute__((weak, alias("P{name}")));'
    if function.result:
        head = "FACE_EXPORT " + _signature(function, "P" + name, "")
        return "\n".join([*_block(head, [f"return ({function.result})({function.expression});"]), alias])
    call = f"run_{name}({', '.join(each + '_' for each, _ in function.parameters)})"
    if "tool" in function.flags:
        entry = [f"return face_tool_result({call});"]
    else:
        fail = f'if (rp_unlikely(failure)) failure = face_raise(failure, "{name}", {_culprit(function)}, '
        entry = [f"int failure = {call};", f"{fail}{int('open' in function.flags)});"]
        entry = entry if "open" in function.flags else ["rp_gate_enter();", *entry, "rp_gate_leave();"]
        entry.append("return failure;")
    return "\n".join([
        *_block("RP_INLINE " + _signature(function, "run_" + name, "_"), _body(function)),
        *_block("FACE_EXPORT " + _signature(function, "P" + name, "_"), entry),
        alias,
    ])
