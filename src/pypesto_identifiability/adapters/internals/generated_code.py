"""How AMICI writes a model's C++ sources, and the corrections that they need."""

import re
from collections.abc import Callable, Collection
from functools import partial, partialmethod
from pathlib import Path
from typing import Any

from .versions import makes_macros_of_ids

# What PEtab writes in one way and SymPy in another: conditions, and some functions.
_ONLY_PETAB = re.compile(r"[<>=!&|]|\b(piecewise|log2|arc\w+)\s*\(")


def write_v1_sources(petab_problem: Any, name: str, folder: Path) -> None:
    """In 1.0 and 1.2 the public `import_petab_problem` also compiles and imports the model."""
    from amici.importers.petab.v1 import _sbml_import as importer

    importer.get_observation_model = partial(_observation_model, importer.get_observation_model)
    importer.import_model_sbml(
        petab_problem=petab_problem,
        model_name=name,
        output_dir=folder,
        validate=False,
        compile=False,
    )


def _observation_model(stock: Callable[[Any], list[Any]], table: Any) -> list[Any]:
    """The v1 importer reads formulas as SymPy's. Where that would differ, petab reads them."""
    import sympy
    from petab.v1.math import sympify_petab

    titles = ["observableFormula", "noiseFormula"]
    texts, plain = table[titles].astype(str), table.astype(dict.fromkeys(titles, object))
    differs = texts.map(_ONLY_PETAB.search).notna().any(axis=1)
    plain.loc[differs, titles] = "1"
    channels = stock(plain)
    for channel in channels:
        if differs[channel.id]:
            channel.formula, noise = map(sympify_petab, texts.loc[channel.id])
            # AMICI's noise may read the observable, but not the states that it is made of.
            channel.sigma = noise.subs(channel.formula, sympy.Symbol(channel.id, real=True))
    return channels


def switch_off_conservation_laws() -> None:
    """For this process. The PEtab v2 importer passes no options on to the SBML importer."""
    from amici import SbmlImporter

    SbmlImporter.sbml2amici = partialmethod(
        SbmlImporter.sbml2amici, compute_conservation_laws=False
    )


def reserve_argument_names(ids: Collection[str]) -> None:
    """Have AMICI 1.0 rename those of a model's ids that its C++ functions use for arguments.

    It does so only for a few, such as k or x. The macro of any other, such as x0, breaks the build.
    """
    if makes_macros_of_ids():
        from amici.exporters.sundials.cxx_functions import functions
        from amici.importers.utils import RESERVED_SYMBOLS

        # Those with a z are for the outputs of events, which PEtab does not have.
        signatures = ",".join(f.ode_arguments for name, f in functions.items() if "z" not in name)
        arguments = set(re.findall(r"(\w+)\s*(?:,|$)", signatures))
        RESERVED_SYMBOLS.extend(sorted(arguments.intersection(ids) - set(RESERVED_SYMBOLS)))


def restore_ids(module: str, folder: Path, ids: Collection[str]) -> None:
    """AMICI 1.0 lists a renamed id such as k as amici_k, and then PEtab's values miss it."""
    from amici.importers.utils import RESERVED_SYMBOLS

    source = folder / f"{module}.cpp"
    code = source.read_text()
    for name in RESERVED_SYMBOLS:
        if f"amici_{name}" not in ids:
            code = code.replace(f'"amici_{name}",', f'"{name}",')
    source.write_text(code)


def repair_measurements(folder: Path) -> None:
    """AMICI 1.0 declares the data of an observable y as mamici_y, and then uses them as my."""
    declared = "".join(header.read_text() for header in folder.glob("my.h"))
    for name in re.findall(r"#define mamici_(\w) ", declared):
        # Only in assignments, since `my` is also an argument of these functions.
        use = re.compile(rf"\bm{name}\b")
        for source in folder.glob("*Jy*.cpp"):
            lines = source.read_text().splitlines(keepends=True)
            mended = (use.sub(f"mamici_{name}", line) if " = " in line else line for line in lines)
            source.write_text("".join(mended))
