"""Usage: python3 -m generator OUTPUT, where OUTPUT is .../mpi/constants.h or a file in the directory of a face."""

import sys
from pathlib import Path

from . import constants, emit, fortran, modules
from .api import read_api
from .kinds import HANDLES

BINDINGS = Path(__file__).resolve().parent.parent
PUBLIC = "int MPI_SOURCE;\n    int MPI_TAG;\n    int MPI_ERROR;"
STATUS_FIELDS = {"standard": PUBLIC + "\n    int hidden[5];",
                 "openmpi": PUBLIC + "\n    int cancelled;\n    int64_t bytes;",
                 "mpich": "int low, high;\n    " + PUBLIC}
# The flags that keep a function out of each face.
EXCLUDED: dict[str, set[str]] = {"standard": {"foreign", "mpich"}, "openmpi": {"mpich"}, "mpich": set()}


def handle_types(face: str) -> str:
    return "\n".join(f"typedef int MPI_{each.mpi};" if face == "mpich" and each.mpi != "File"
                     else f"typedef struct MPI_ABI_{each.mpi} *MPI_{each.mpi};" for each in HANDLES.values())


def conversions() -> str:
    return "\n".join(f"#define {prefix}MPI_{each.name}_{old} {prefix}MPI_{each.name}_{new}" for prefix in ("", "P")
                     for each in HANDLES.values() for old, new in (("c2f", "toint"), ("f2c", "fromint")))


def generate(output: Path) -> str:
    table = constants.read_constants(BINDINGS.parent / "mpi" / "constants.txt")
    if output.name == "constants.h":
        return constants.core_header(table)
    face = output.parent.name
    abi = constants.read_abi(BINDINGS, face)
    api = read_api(BINDINGS / "api.txt")
    functions = [each for each in api if not each.flags & EXCLUDED[face]]
    procedures = list(filter(fortran.has_fortran, functions))
    # Old Fortran programs call what MPI 3.0 removed without any declaration.
    undeclared = [each for each in api if fortran.has_fortran(each) and "foreign" in each.flags and face == "standard"]
    if output.name == "values.h":
        return constants.translators(table, abi) + "\n" + constants.handle_list(table, abi)
    if output.name == "functions.c":
        return "\n\n".join(['#include "bindings/support.h"', *map(emit.definition, functions + undeclared)])
    if output.name == "procedures.c":
        extensions = emit.prototypes([each for each in procedures if "x" in each.flags] + undeclared)
        return "\n".join(['#include "bindings/sections.h"', extensions,
                          *(fortran.procedures(each, face) for each in procedures + undeclared)])
    if output.name == "mpif.h":
        return modules.header(table, procedures)
    if output.name == "modules.f90":
        return modules.modules(table, procedures)
    header = (BINDINGS / "mpi.h.in").read_text().replace("@STATUS_FIELDS@", STATUS_FIELDS[face])
    header = header.replace("@HANDLES@", handle_types(face)).replace("@CONSTANTS@", constants.definitions(table, abi))
    header = header.replace("@CONVERSIONS@", conversions())
    return header.replace("@FUNCTIONS@", emit.prototypes([each for each in functions if "x" not in each.flags]))


def main() -> None:
    output = Path(sys.argv[1])
    text = generate(output)
    remark = "! {}" if output.name in ("mpif.h", "modules.f90") else "/* {} */"
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(remark.format("Generated from the tables of Reprise; do not edit.") + f"\n{text.rstrip(' ')}\n")


main()
