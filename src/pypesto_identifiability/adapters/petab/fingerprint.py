"""The name of a build: a hash of what AMICI compiles in, and of the programs that do it."""

import hashlib
import json
import os
import sysconfig
from typing import Any

from ..internals.versions import build_tools
from .readers import reader_of

# Variables that change the code which AMICI writes, or how it is compiled.
_BUILD_VARIABLES = (
    "AMICI_CXXFLAGS",
    "AMICI_EXPERIMENTAL_SBML_NONCONST_CLS",
    "AMICI_EXTRACT_CSE",
    "AMICI_LDFLAGS",
    "ENABLE_AMICI_DEBUGGING",
    "GITHUB_ACTIONS",
)


def build_name(problem: Any) -> str:
    """The name of the compiled module of a PEtab problem, and of its folder in the cache."""
    variables = [os.environ.get(name) for name in _BUILD_VARIABLES]
    tools = [*build_tools(), variables, sysconfig.get_config_var("EXT_SUFFIX")]
    problem = reader_of(problem).compiled_part(problem)
    content = reader_of(problem).compiled_content(problem)
    text = json.dumps([tools, sorted(problem.x_free_ids), content])
    return "model_" + hashlib.sha256(text.encode()).hexdigest()[:24]
