"""The size score of the cone-beam periapical index."""

from bisect import bisect_left

# Estrela et al. 2008, as tabulated in doi:10.7759/cureus.7736, table 3.
_UPPER_BOUNDS_MM = (0.5, 1.0, 2.0, 4.0, 8.0)


def periapical_index(largest_extent_mm: float) -> int:
    """0 to 5. The reader adds E for cortical expansion, or D for destruction."""
    return bisect_left(_UPPER_BOUNDS_MM, round(largest_extent_mm, 6))
