"""Profile likelihoods, confidence regions and identifiability reports for pyPESTO.

Make a problem with `load_petab` or `model_problem`, and choose a `Threshold`. `analyze` then gives
each parameter's confidence interval and verdict, and `prediction_profile` those of a `Prediction`.
`help` of each of these names explains its arguments.

Examples
--------
The examples' files are in a clone. Elsewhere, this command copies the one that is used here:

    pypesto-ident example boarding_school petab_examples/boarding_school

>>> import pypesto_identifiability as pid
>>> problem = pid.load_petab("petab_examples/boarding_school/problem.yaml")
>>> chi2 = pid.Threshold.chi_square(0.95)
>>> report = pid.analyze(problem, threshold=chi2, n_starts=5)
>>> print(report.verdicts["gamma"])
identifiable
>>> duration = pid.Prediction("1 / gamma", label="duration")
>>> found = pid.prediction_profile(problem, report, duration, threshold=chi2)
>>> [round(end, 1) for end in found.intervals["duration"]]
[2.0, 2.3]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .adapters.doses import Dose as Dose
    from .adapters.engines.dask import DaskEngine as DaskEngine
    from .adapters.engines.process import ProcessEngine as ProcessEngine
    from .adapters.model import model_problem as model_problem
    from .adapters.petab.check import Summary as Summary
    from .adapters.petab.check import check_petab as check_petab
    from .adapters.petab.load import load_petab as load_petab
    from .adapters.prediction import Prediction as Prediction
    from .adapters.pypesto.corrector import CorrectorOptimizer as CorrectorOptimizer
    from .adapters.variants.variant import variant as variant
    from .api.analyze import analyze as analyze
    from .api.bands import confidence_band as confidence_band
    from .api.check import check_fit as check_fit
    from .api.compare import compare as compare
    from .api.context import Multistart as Multistart
    from .api.fit import fit as fit
    from .api.init import init_petab as init_petab
    from .api.plan import plan_experiments as plan_experiments
    from .api.profiles import parameter_profile as parameter_profile
    from .api.profiles import prediction_profile as prediction_profile
    from .api.rank import structural_rank as structural_rank
    from .api.reduce import reduce as reduce
    from .api.regions import confidence_region as confidence_region
    from .comparisons import Comparison as Comparison
    from .comparisons import Reduction as Reduction
    from .core.errors import InputError as InputError
    from .core.errors import TimeLimitReached as TimeLimitReached
    from .core.options import TraceOptions as TraceOptions
    from .core.thresholds.asymptotic import Threshold as Threshold
    from .core.thresholds.bootstrap import Bootstrap as Bootstrap
    from .core.thresholds.bootstrap import ParametricBootstrap as ParametricBootstrap
    from .core.thresholds.bootstrap import ResidualBootstrap as ResidualBootstrap
    from .core.thresholds.bootstrap import WildBootstrap as WildBootstrap
    from .core.vocabulary import Status as Status
    from .core.vocabulary import Verdict as Verdict
    from .records.bands import Band as Band
    from .records.context import Cost as Cost
    from .records.context import Fit as Fit
    from .records.findings import CombinationFinding as CombinationFinding
    from .records.findings import Finding as Finding
    from .records.profiles import End as End
    from .records.profiles import Interval as Interval
    from .records.profiles import Profile as Profile
    from .records.rank import Group as Group
    from .records.twins import Twin as Twin
    from .results import BandResult as BandResult
    from .results import CheckResult as CheckResult
    from .results import PlanResult as PlanResult
    from .results import ProfileResult as ProfileResult
    from .results import RankResult as RankResult
    from .results import RegionResult as RegionResult
    from .results import Report as Report
    from .results import Result as Result

# Imported on first use: the stack takes seconds to load, and `--help` needs none of it.
_MODULES = {
    "Band": "records.bands",
    "BandResult": "results",
    "Bootstrap": "core.thresholds.bootstrap",
    "CheckResult": "results",
    "CombinationFinding": "records.findings",
    "Comparison": "comparisons",
    "CorrectorOptimizer": "adapters.pypesto.corrector",
    "Cost": "records.context",
    "DaskEngine": "adapters.engines.dask",
    "Dose": "adapters.doses",
    "End": "records.profiles",
    "Finding": "records.findings",
    "Fit": "records.context",
    "Group": "records.rank",
    "InputError": "core.errors",
    "Interval": "records.profiles",
    "Multistart": "api.context",
    "ParametricBootstrap": "core.thresholds.bootstrap",
    "PlanResult": "results",
    "Prediction": "adapters.prediction",
    "ProcessEngine": "adapters.engines.process",
    "Profile": "records.profiles",
    "ProfileResult": "results",
    "RankResult": "results",
    "Reduction": "comparisons",
    "RegionResult": "results",
    "Report": "results",
    "ResidualBootstrap": "core.thresholds.bootstrap",
    "Result": "results",
    "Status": "core.vocabulary",
    "Summary": "adapters.petab.check",
    "Threshold": "core.thresholds.asymptotic",
    "TimeLimitReached": "core.errors",
    "TraceOptions": "core.options",
    "Twin": "records.twins",
    "Verdict": "core.vocabulary",
    "WildBootstrap": "core.thresholds.bootstrap",
    "analyze": "api.analyze",
    "check_fit": "api.check",
    "check_petab": "adapters.petab.check",
    "compare": "api.compare",
    "confidence_band": "api.bands",
    "confidence_region": "api.regions",
    "fit": "api.fit",
    "init_petab": "api.init",
    "load_petab": "adapters.petab.load",
    "model_problem": "adapters.model",
    "parameter_profile": "api.profiles",
    "plan_experiments": "api.plan",
    "prediction_profile": "api.profiles",
    "reduce": "api.reduce",
    "structural_rank": "api.rank",
    "variant": "adapters.variants.variant",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
