"""The codes of the notes that an analysis stores. `records/catalogue.py` words each of them."""

from enum import StrEnum


class Code(StrEnum):
    """What a note is about. The comment beside each code lists the values that it carries."""

    # The analysis as a whole.
    RESTARTED = "restarted"  # improvement
    BELOW_FIT = "below_fit"  # improvement: better fits were still found after the last restart
    BEST_FOUND_ONCE = "best_found_once"  # starts
    PROVISIONAL = "provisional"  # done, total: the profiles that have both ends, of those asked
    PROVISIONAL_FIT = "provisional_fit"  # done, starts: those that have ended, in a multistart
    PROVISIONAL_EXTRAS = "provisional_extras"
    TIGHTENED = "tightened"  # relative, absolute: the solver's tolerances in the end
    STEPS_SHORTENED = "steps_shortened"  # max_step: the longest step of the solver in the end
    NOISE_UNKNOWN = "noise_unknown"  # parameters (ids) of the noise, whose rows are fitted exactly
    POSTERIOR = "posterior"
    FEW_DATA_FOR_CHI_SQUARE = "few_data_for_chi_square"  # data, parameters, thresholds (kinds)
    NOISE_PARAMETERS_LEFT_OUT = "noise_parameters_left_out"  # parameters (ids)
    INACCURATE_REFIT = "inaccurate_refit"  # error, tolerance
    NO_RANK = "no_rank"  # reason
    BLACK_BOX = "black_box"  # reason
    SCALING_PINNED = "scaling_pinned"  # parameters (ids) of an exact scaling that changes the prior

    # One side of a profile; `side` is "lower" or "upper".
    OPEN_AT_BOUND = "open_at_bound"  # side, bound, known (1 for a known limit)
    UNREACHABLE = "unreachable"  # side, reached
    REACH_OF_BOUNDS = "reach_of_bounds"  # side, reached, parameters (ids) whose bounds set it
    NO_LIMIT = "no_limit"  # side, reached: a prediction grows without limit
    BOX_CROSSING = "box_crossing"  # side, value, parameters (ids)
    BOX_EXIT = "box_exit"  # side, value, parameters (ids): where a flat ridge leaves the box
    WITHIN_BOX = "within_box"  # side, parameters (ids) pressed against a bound there, known
    JUMP = "jump"  # side, value, statistic
    SIMULATION_FAILED = "simulation_failed"  # side, reached, reason
    REFITS_STALLED = "refits_stalled"  # side, reached, reason
    MAX_STEPS = "max_steps"  # side, reached, steps
    UNSETTLED = "unsettled"  # side, reached
    NOT_TRACED = "not_traced"  # side, reached: in a provisional result
    NOT_SEARCHED = "not_searched"  # side, reached: likewise
    SET_BY_PRIOR = "set_by_prior"  # side

    # One quantity.
    PIECES = "pieces"  # count
    OUTREACHED = "outreached"  # value: not rejected by another result, and outside the pieces
    CONSTANT = "constant"  # value
    BELOW_TOLERANCE = "below_tolerance"  # threshold, tolerance
    NO_EFFECT = "no_effect"
    COMPENSATED = "compensated"  # parameters (ids)
    COMPENSATION_INCOMPLETE = "compensation_incomplete"
    FLAT_UNEXPLAINED = "flat_unexplained"
    FLAT_BESIDE_BOUND = "flat_beside_bound"  # parameters (ids) on a bound at the fit

    # Bootstrap calibration.
    ASYMPTOTIC_THRESHOLD = "asymptotic_threshold"  # calibrated, threshold
    REPLICATES_FAILED = "replicates_failed"  # failed, replicates (over a tenth: inconclusive)
    FEW_DATA_FOR_WILD = "few_data_for_wild"  # data, parameters

    # Regions.
    REGION_CLIPPED = "region_clipped"  # parameters (ids)
    REGION_INCOMPLETE = "region_incomplete"  # reason

    # Planning experiments.
    NO_CANDIDATE_HELPS = "no_candidate_helps"  # targets, percent (the least gain that counts)
    STATE_NOISE = "state_noise"  # percent
    TARGET_CONSTANT = "target_constant"  # names
    TARGET_LOST = "target_lost"  # names
    TARGET_UNSURE = "target_unsure"  # names
    CANDIDATE_PATCHED = "candidate_patched"  # names

    # Advice.
    MOVES_WITH = "moves_with"  # together (ids), opposite (ids)
    WIDEN_BOUNDS = "widen_bounds"  # side, parameters (ids)
    MAY_BE_ZERO = "may_be_zero"  # bound
    MAY_BE_LARGE = "may_be_large"  # bound
    ANY_VALUE = "any_value"  # lower, upper: its bounds
    FIX_ONE_OF = "fix_one_of"  # parameters (ids, this one first), value (this one's fit)
    FIX_SOME_OF = "fix_some_of"  # parameters (ids), count, choice (ids)
    FIX_AT_LEAST_ONE_OF = "fix_at_least_one_of"  # parameters (ids), value (this one's fit)
    FIX_OR_REMOVE = "fix_or_remove"
    NO_MEASUREMENT_HELPS = "no_measurement_helps"


NoteValue = int | float | str | list[str]
