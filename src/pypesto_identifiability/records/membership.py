"""Which points lie in a region, from its record alone."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError
from ..core.likelihood.box import LOG_BASES, Mask, to_scaled
from ..core.notes import Code
from ..core.regions.containment import in_curves, in_mesh, in_solid
from .regions import Contour, RegionRecord


def contains(region: RegionRecord, points: ArrayLike, level: float | None) -> Mask:
    contour, ids = _contour(region, level), region.parameter_ids
    try:
        given = np.array(points, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The points must hold numbers only: {error}.") from error
    if given.shape[-1:] != (len(ids),):
        raise InputError(
            f"Each point needs {len(ids)} values ({', '.join(ids)}) along the last axis, but the "
            f"points have the shape {given.shape}."
        )
    infos = [region.problem.parameters[name] for name in ids]
    lower = [-np.inf if info.lower_bound is None else info.lower_bound for info in infos]
    upper = [np.inf if info.upper_bound is None else info.upper_bound for info in infos]
    bases = np.array([LOG_BASES[info.scale] for info in infos])
    flat, boundary = given.reshape(-1, len(ids)), to_scaled(contour.boundary, bases)
    scaled = to_scaled(flat, bases)
    inside = np.asarray(((lower <= flat) & (flat <= upper) & np.isfinite(scaled)).all(axis=1))
    # The box's edge belongs to the region, so points on it are read from just within.
    hair = 1e-9 * np.ptp(boundary, axis=0)
    scaled = (scaled + hair * (flat == lower) - hair * (flat == upper))[inside]
    if contour.triangles is not None:
        inside[inside] = in_mesh(scaled, boundary, contour.triangles)
    elif contour.gradients is not None:
        inside[inside] = in_solid(scaled, boundary, contour.gradients, region.covariance)
    else:
        inside[inside] = in_curves(scaled, boundary, contour.curve_starts)
    return inside.reshape(given.shape[:-1])


def _contour(region: RegionRecord, level: float | None) -> Contour:
    found = [contour for contour in region.contours if level in (None, contour.level)]
    if not found:
        traced = ", ".join(str(contour.level) for contour in region.contours)
        raise InputError(f"The region has no level {level!r}. Its levels: {traced}.")
    for note in found[0].notes:
        if note.code is Code.REGION_INCOMPLETE:
            raise InputError(
                "The boundary is incomplete, so it cannot tell what lies within: "
                f"{note.values['reason']}."
            )
    return found[0]
