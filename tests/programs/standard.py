"""Prints what the MPI Forum's description of the standard says.

`c` gives the names of the C procedures. `mpi` and `mpi_f08` give a Fortran program that calls every procedure of that
module, by keyword, with arguments declared as the standard declares them.
"""

import re
import sys

import pympistandard  # type: ignore[import-untyped]


def caller(number: int, binding: str) -> str:
    heading, *declarations = binding.replace("<type>", "REAL").splitlines()
    parts = re.fullmatch(r"(.* )?(\w+)\(([^()]*)\)", heading)
    assert parts, heading
    result, name, arguments = parts.groups()
    keywords = ", ".join(f"{argument}={argument}" for argument in re.findall(r"\w+", arguments))
    call = f"print *, {name}({keywords})" if result else f"call {name}({keywords})"
    uses = [line for line in declarations if line.strip().startswith("USE")]
    body = "\n".join(line for line in declarations if line not in uses).replace("TYPE(*), DIMENSION(..)", "REAL")
    return "\n".join([f"subroutine caller{number}({arguments})", *uses, body, call, "end subroutine"])


def main(what: str) -> None:
    pympistandard.use_api_version()
    forms = [procedure.express for procedure in pympistandard.PROCEDURES.values()]
    forms += [form.embiggen for form in forms if form.embiggen.iso_c or form.embiggen.f08]
    if what == "c":
        for form in filter(lambda form: form.iso_c, forms):
            print(form.iso_c.name, "P" + form.iso_c.name)
        return
    bindings = (form.f08 if what == "mpi_f08" else form.f90 for form in forms)
    print(f"module callers\nuse {what}\ncontains")
    for number, binding in enumerate(filter(None, bindings)):
        print(caller(number, str(binding)))
    print("end module\nend")


main(sys.argv[1])
