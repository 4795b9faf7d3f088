"""Time and memory of `measure`, beside SimpleITK's shape statistics with the Feret diameter."""

from functools import partial

import numpy as np
import SimpleITK as sitk

from lesionlrt import Lesion, Volume, measure
from Testing.benchmarks.timing import median_ms, peak_mb
from Testing.measurement.shapes import STEPS, grid_about_origin

# Diameter in mm, voxel steps, and the values around and inside.
LESIONS = {
    "8 mm nodule": (8, np.diag([0.7, 0.7, 1.25]), (-850, 20)),
    "30 mm nodule": (30, np.diag([0.7, 0.7, 1.25]), (-850, 20)),
    "30 mm nodule, oblique": (30, STEPS["oblique"] * 1.4, (-850, 20)),
    "150 mm PET lesion": (150, np.diag([4.0, 4.0, 3.3]), (100, 900)),
    "150 mm PET lesion, 2 mm voxels": (150, np.eye(3) * 2, (100, 900)),
    "10 mm cone-beam lesion, 0.1 mm voxels": (10, np.eye(3) * 0.1, (900, 100)),
    "25 mm cone-beam lesion, 0.1 mm voxels": (25, np.eye(3) * 0.1, (900, 100)),
}
# SimpleITK compares all pairs of boundary voxels, which takes minutes past this.
MAX_PEER_VOXELS = 600_000


def shape_statistics(mask_image):
    statistics = sitk.LabelShapeStatisticsImageFilter()
    statistics.ComputeFeretDiameterOn()
    statistics.ComputePerimeterOff()
    statistics.Execute(mask_image)


def main():
    print("| Lesion | Voxels | measure, ms | MB | SimpleITK, ms |")
    for name, (diameter_mm, steps, (around, inside)) in LESIONS.items():
        grid = grid_about_origin(steps, diameter_mm / 2 + 2)
        mask = grid.squared_distance_mm2((0, 0, 0)) <= diameter_mm**2 / 4
        values = np.random.default_rng(0).integers(-40, 40, grid.shape, np.int16) + np.int16(around)
        values[mask] += inside - around
        lesion = Lesion.from_mask(grid, mask)
        ours = partial(measure, Volume(values, grid.ijk_to_ras), lesion)
        peer = partial(shape_statistics, lesion.to_sitk())
        peer_ms = f"{median_ms(peer, 3):.1f}" if mask.sum() <= MAX_PEER_VOXELS else "not run"
        print(
            f"| {name} | {mask.sum():,} | {median_ms(ours):.1f} | {peak_mb(ours):.0f} | {peer_ms} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
