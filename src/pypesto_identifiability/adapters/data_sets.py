"""Which data set and series each measurement belongs to."""

from ..records.words import place
from .pypesto.problem import EstimationProblem
from .rows import RowLabels


def data_set_names(estimation: EstimationProblem) -> list[str]:
    """For each row, its datasetId; without one, its observable and condition."""
    labels, tables = estimation.labels, estimation.tables
    assert labels is not None
    if tables is None or tables.petab is None:
        return list(map(place, labels.observables, labels.conditions))
    from .petab.measured_rows import data_sets

    return data_sets(tables.petab, labels)


def place_of(estimation: EstimationProblem, row: int) -> tuple[int, str | None] | None:
    """The number and the table by which the user knows a row, and by which a variant drops it."""
    labels, tables = estimation.labels, estimation.tables
    assert labels is not None
    if tables is None:
        return row, None
    if tables.petab is None:
        return None
    from .petab.measured_rows import place_of_row

    return place_of_row(tables.petab, estimation.written, labels, row)


def written_labels(estimation: EstimationProblem) -> RowLabels:
    """With the observables as the user wrote them, though their overrides may have split them."""
    labels, tables = estimation.labels, estimation.tables
    assert labels is not None
    if tables is None or tables.petab is None:
        return labels
    from .petab.measured_rows import written_ids

    return labels._replace(observables=written_ids(tables.petab, labels))
