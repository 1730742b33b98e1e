"""Areas, peaks, crossings and half-maximal doses of a curve, with their derivatives."""
