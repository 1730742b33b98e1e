"""Why a simulation failed, in the solver's words and with the remedy."""

from typing import Any

import amici.sim.sundials as asd

_LOOSEN = "--rtol and --atol set its tolerances"
_MEANINGS = {
    "AMICI_TOO_MUCH_WORK": "it ran out of steps; --solver-steps allows more",
    "AMICI_TOO_MUCH_ACC": f"it cannot be as exact as asked; {_LOOSEN}",
    "AMICI_ERR_FAILURE": f"its error test failed again and again; {_LOOSEN}",
    "AMICI_CONV_FAILURE": f"its steps did not converge; {_LOOSEN}",
    "AMICI_MAX_TIME_EXCEEDED": "it ran out of time; TraceOptions.simulation_seconds allows more",
    "AMICI_FIRST_RHSFUNC_ERR": "a rate is not finite at the start",
    "AMICI_RHSFUNC_FAIL": "a rate is not finite",
}


def failure_reason(found: Any, edata: asd.ExpData) -> str:
    status = asd.simulation_status_to_str(found.status)
    said = [each.message for each in found.messages if each.severity == asd.LogSeverity_error]
    reason = _MEANINGS.get(status) or " ".join(" ".join(said[:1]).split()).rstrip(".")
    where = edata.id or "the model"
    return f"the solver stopped with {status} in {where}" + (f" ({reason})" if reason else "")
