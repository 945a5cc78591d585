"""Prints a line for each Fortran procedure of the standard: `BINDING;NAME;ARGUMENT;ARGUMENT...`.

An argument reads `NAME|TYPE|BOUNDS|ATTRIBUTE|ATTRIBUTE...`, in lower case.
"""

from typing import Any

import pympistandard as standard


def argument(binding: str, parameter: Any) -> str:
    attributes = [parameter.optional, parameter.intent, parameter.asynchronous] if binding == "f08" else []
    bounds = parameter.dimensions if binding == "f90" else parameter.name_length
    fields = [parameter.name, parameter.type, bounds or ""]
    return "|".join(fields + [it for it in attributes if it]).replace(" ", "").lower()


def main() -> None:
    standard.use_api_version(1)
    for procedure in standard.PROCEDURES.values():
        forms = procedure.express
        large = forms.embiggen.f08 if procedure.has_embiggenment() else None
        for binding, suffix, form in [("f90", "", forms.f90), ("f08", "", forms.f08), ("f08", "_c", large)]:
            if form is not None:
                arguments = [argument(binding, parameter) for parameter in form.parameters]
                print(";".join([binding, procedure.name.lower() + suffix, *arguments]))
    for callback in standard.CALLBACKS.values():
        if callback.express.f08 is not None:
            arguments = [argument("", parameter) for parameter in callback.express.f08.parameters]
            print(";".join(["callback", callback.name.lower(), *arguments]))


if __name__ == "__main__":
    main()
