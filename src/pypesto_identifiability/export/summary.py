"""The sentences that open a report, and the paragraph on its methods."""

from collections.abc import Iterator
from math import ceil

from ..core.vocabulary import Structural
from ..records import catalogue
from ..records.context import (
    SearchInfo,
    ThresholdInfo,
    method_name,
    rule_name,
)
from ..records.diagnosis import check_sentences
from ..records.findings import Finding, Outcome, outcome
from ..records.messages import Place
from ..records.profiles import by_name
from ..records.report import ReportRecord
from ..records.words import counted, listed, percent
from .topics import said_at


def _count(findings: dict[str, Finding], noun: str, evidence: str) -> list[str]:
    profiled = sum(bool(finding.profiles) for finding in findings.values())
    determined = sum(outcome(finding) == Outcome.DETERMINED for finding in findings.values())
    if determined == profiled > 0:
        whole = {1: f"the one {noun}", 2: f"both {noun}s"}.get(profiled, f"all {profiled} {noun}s")
        return [f"{evidence} determine {whole}."]
    if determined:
        return [f"{evidence} determine {determined} of the {profiled} {noun}s."]
    # Not "the data determine none": a computation that gave up says nothing about the data.
    return [f"No {noun} was found to be determined."] if profiled else []


def tally(report: ReportRecord) -> list[str]:
    """How many of the parameters and predictions the data determine."""
    if report.reduction and report.reduction.steps:
        # Nothing shows whether the full model determines a prediction that was added later.
        predictions = _count(report.predictions, "prediction", "The data and the fixed values")
        return report.reduction.headline + predictions
    evidence = "The data and priors" if report.problem.has_priors else "The data"
    is_conditional = any(change.kind == "fix" for change in report.problem.changes)
    opening = f"Given what was fixed, {evidence.lower()}" if is_conditional else evidence
    parameters, total = report.parameters, len(report.problem.parameters)
    profiled = sum(bool(finding.profiles) for finding in parameters.values())
    noun = "parameter" if profiled == total else "profiled parameter"
    none = ["No parameter was profiled, so none has a confidence interval here."]
    counts = _count(parameters, noun, opening) if profiled else none
    return counts + _count(report.predictions, "prediction", evidence if profiled else opening)


def _groups(findings: dict[str, Finding]) -> Iterator[str]:
    for kind in Outcome:
        names = [name for name, finding in findings.items() if outcome(finding) == kind]
        if names and kind not in (Outcome.DETERMINED, Outcome.NOT_PROFILED):
            yield kind.says(*names)


def rank_caveats(report: ReportRecord) -> list[str]:
    """Where the rank gives no verdict. The dense one speaks only if it is the only one."""
    ranks = [rank for rank in report.ranks if rank.design == "observations"] or report.ranks
    return list(dict.fromkeys(text for rank in ranks for text in rank.caveats))


def _structure(report: ReportRecord, findings: dict[str, Finding]) -> Iterator[str]:
    measured = [rank for rank in report.ranks if rank.design == "observations"]
    yield from rank_caveats(report)
    identifiable = [one for one in findings.values() if one.structural == Structural.IDENTIFIABLE]
    if len(identifiable) == len(report.problem.parameters):
        enough = any(all(rank.verdicts.values()) for rank in measured)
        times = "the measured times" if enough else "many time points"
        yield catalogue.STRUCTURALLY_IDENTIFIABLE.says(it="every parameter", times=times)


def headline(report: ReportRecord) -> list[str]:
    """What the report found, in a few sentences, with any alarm first."""
    parameters = report.parameters
    sentences = [*tally(report), *said_at(report, Place.OPENING)]
    sentences += _groups(by_name(parameters, report.predictions))
    sentences += _structure(report, parameters)
    bands = sum(len(result.bands) for result in report.bands)
    extras = [(bands, "confidence band"), (len(report.regions), "joint confidence region")]
    if held := [counted(count, noun) for count, noun in extras if count]:
        sentences.append(f"The report holds {listed(held)}.")
    on_fit = check_sentences(report.check) if report.check else []
    if report.check and report.check.is_clear_misfit:
        return [*said_at(report, Place.ALARM), *on_fit, *sentences]
    return [*said_at(report, Place.ALARM), *sentences, *on_fit]


def scope(report: ReportRecord) -> list[str]:
    """The size of the problem and the thresholds, in a few words each."""
    problem = report.problem
    texts = [counted(len(problem.parameters), "estimated parameter")]
    texts += [counted(problem.measurements, "measurement")] if problem.measurements else []
    texts += ["with priors"] * problem.has_priors
    return texts + list(dict.fromkeys(rule_name(part.threshold_rule) for part in report.analyses))


def _threshold(rule: ThresholdInfo) -> str:
    statistic = {
        "negative_log_likelihood": "the negative log-likelihood",
        "negative_log_posterior": "the negative log-posterior",
        "sum_of_squares": "the sum of squares",
    }[rule.statistic]
    replicates = (rule.bootstrap or {}).get("replicates")
    source = {
        "chi_square": "taken from the χ² distribution",
        "beale": "taken from the F distribution (Beale 1960)",
        "bootstrap_calibrated": f"calibrated by a {method_name(rule)}"
        + (f" of {replicates} replicates" if replicates else "")
        + " (Beran 1988)",
    }[rule.kind]
    return f"The {percent(rule.level)} threshold on the increase in {statistic} was {source}."


def _estimation(report: ReportRecord) -> list[str]:
    fit, problem = report.fit, report.problem
    if fit is None:
        return []
    data = f" from {counted(problem.measurements, 'measurement')}" if problem.measurements else ""
    text = f"We estimated {counted(len(problem.parameters), 'parameter')}{data}"
    if fit.starts is not None and fit.starts.size > 1:
        text += f" by local optimization from {fit.starts.size} starting points"
        if fit.reached_best is not None:
            text += f", of which {fit.reached_best or 'none'} reached the fit that was used"
    searches = [part.search for part in report.analyses if part.search and part.fit is fit]
    return [text + ".", *(search_effort(each) for each in searches if each.proposals)]


def search_effort(search: SearchInfo) -> str:
    """How long the search for better fits and wider intervals went on."""
    if not search.proposals:
        return "The search for better fits and wider intervals tested no trial point."
    useless = "none" if search.quiet >= search.proposals else f"none of the last {search.quiet}"
    ending = f", and {useless} changed a result" if search.quiet else ""
    tested = counted(search.proposals, "trial point")
    return f"The search for better fits and wider intervals tested {tested}{ending}."


def starts_at_fit(reached: int, starts: int) -> list[str]:
    """How many starts agree on the fit. Nothing without any."""
    return [f"{reached} of {counted(starts, 'start')} reached the best fit."] if starts else []


def search_account(search: SearchInfo) -> str:
    """All that one result records of its search."""
    texts = [search_effort(search), *starts_at_fit(search.reached_fit, search.starts)]
    if search.budget_spent:
        texts.append(catalogue.BUDGET_SPENT.says())
    if search.chance_of_change is not None and search.proposals:
        texts.append(
            "The estimated probability that one more trial point would change a result is "
            f"{ceil(100 * search.chance_of_change)} %."
        )
    return " ".join(texts)


def methods(report: ReportRecord) -> str:
    """A paragraph for a paper, on what was done and nothing else."""
    texts = _estimation(report) + report.problem.premises
    if report.reduction and report.reduction.steps:
        texts.append(
            "The model was reduced by fixing, one at a time, parameters that the data did not "
            "determine, while the fit stayed within the threshold of the full model's (after "
            "Maiwald et al. 2016)."
        )
    if any(result.parameters for result in report.profiles):
        texts.append(
            "Confidence intervals of the parameters were computed by profile likelihood (Raue et "
            "al. 2009), with each end located by refitting the other parameters. A side counted "
            "as open if the profile was under the threshold at the parameter's bound, "
            "or if wider bounds on other parameters would move its end substantially."
        )
    if report.symmetries:
        texts.append(
            "Exact scaling symmetries were read from the null space of the derivatives at many "
            "points, and verified by finite moves."
        )
    if report.combinations:
        texts.append(
            "A product or sum of undetermined parameters was reported as determined if its own "
            "profile closed on both sides."
        )
    if report.predictions:
        texts.append("Intervals of predictions came from prediction profiles (Kreutz et al. 2012).")
    for band in report.bands:
        source = {
            "profiles": "prediction profiles (Kreutz et al. 2012)",
            "region": "the model on the boundary of the joint confidence region",
        }[band.method]
        texts.append(f"{band.kind.capitalize()} bands were computed from {source}.")
    if report.plans:
        texts.append(
            "The intervals expected after new measurements were averaged over their validation "
            "profiles (after Litwin et al. 2022), with the other parameters linearised along each "
            "profile."
        )
    for region in report.regions:
        others = {"joint": "", "projection": "profiled", "slice": "fixed at the fit"}[region.kind]
        texts.append(
            f"The joint confidence region of {listed(region.parameter_ids)} was traced as a level "
            "set of the objective (after Arutjunjan and Schäfer), at "
            f"{listed([percent(contour.level) for contour in region.contours])} with "
            f"{region.degrees_of_freedom} degrees of freedom"
            + (f" and the other parameters {others}." if others else ".")
        )
    texts += [_threshold(part.threshold_rule) for part in report.analyses if not part.is_fit_alone]
    if report.check and report.check.tests:
        texts.append(
            "The fit's quantile residuals (Dunn and Smyth 1996) were tested for patterns, outliers "
            "and spread, with a Monte Carlo correction for the number of tests."
        )
    for rank in report.ranks:
        texts.append(
            "Local structural identifiability was assessed from the rank of the sensitivity "
            f"matrix at {rank.times}, evaluated at {counted(rank.points, 'point')} within the "
            "bounds."
        )
    software = [
        f"{name} {version}"
        for section in report.sections
        for name, version in section.provenance.versions.items()
    ]
    if software:
        texts.append(f"We used {listed(list(dict.fromkeys(software)), 30)}.")
    return " ".join(dict.fromkeys(texts))
