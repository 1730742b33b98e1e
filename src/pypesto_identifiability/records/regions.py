"""Joint confidence regions."""

from typing import Literal

from .base import Flags, Floats, Integers, Note, Record
from .context import Analysis, Calibration


class Contour(Record):
    """The boundary of a region at one level."""

    level: float
    threshold: float
    # One row per point, one column per parameter.
    boundary: Floats
    # The points that lie on the box's edge, and not on the level.
    on_box: Flags
    # Where each planar curve starts in `boundary`. A complete curve ends on its first point.
    curve_starts: Integers
    # For three parameters: rows of three indices into `boundary`.
    triangles: Integers | None = None
    # For more than three: the objective's gradient at each point, on the parameters' scales.
    gradients: Floats | None = None
    # In linear units: a volume beyond two parameters. None where the boundary is incomplete.
    area: float | None
    # The gap where a curve meets its start, relative to the region's size.
    closure_error: float
    # The largest distance from the level that a check found, relative to the threshold.
    level_error: float
    # The Fisher ellipse is (x − fit)ᵀ covariance⁻¹ (x − fit) = fisher_radius², on the scales.
    fisher_radius: float
    calibration: Calibration | None = None
    notes: list[Note] = []


class RegionRecord(Analysis):
    """The region of one call of `confidence_region`, at each level asked for."""

    noun = "region"

    parameter_ids: list[str]
    # `joint` has every estimated parameter; the others profile or fix the rest.
    kind: Literal["joint", "projection", "slice"]
    degrees_of_freedom: int
    # The inverse Fisher matrix of these parameters, on their scales.
    covariance: Floats
    # In the order asked for. `boundary`, `area` and `contains` read the first.
    contours: list[Contour]

    @property
    def boundary(self) -> Floats:
        """The first contour's points, one column for each of `parameter_ids`."""
        return self.contours[0].boundary

    @property
    def on_box(self) -> Flags:
        """Which points of `boundary` lie on the box's edge, and not on the level."""
        return self.contours[0].on_box

    @property
    def area(self) -> float | None:
        """The size of the first contour in linear units, None if it is incomplete."""
        return self.contours[0].area

    @property
    def volume(self) -> float | None:
        """`area`, by the name that suits three parameters or more."""
        return self.area

    @property
    def closure_error(self) -> float:
        """The gap where the first contour meets its start, relative to its size."""
        return self.contours[0].closure_error
