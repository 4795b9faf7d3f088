"""A click beside FastGrowCut, and in a whole scan: `python -m Testing.benchmarks.blob_speed`."""

import argparse
from functools import partial

import numpy as np

from lesionlrt import Volume, segment_blob
from lesionlrt.phantoms.lung import ball_phantom
from Testing.benchmarks import peers
from Testing.benchmarks.datasets import add_data_option, load_cases
from Testing.benchmarks.scoring import or_none
from Testing.benchmarks.timing import median_ms, peak_mb


def beside_growcut(data):
    ours, theirs = [], []
    for case in load_cases("lidc_cubes", data):
        volume = case.volume()
        seeds = peers.sphere_seeds(volume.grid, case.center_ras, case.inner_mm)
        theirs.append(median_ms(partial(peers.growcut, volume.array, seeds, volume.grid.spacing_mm), 3))
        ours += [median_ms(partial(or_none, segment_blob, volume, click), 1) for click in case.clicks_ras]
    print(
        f"lidc_cubes: a click {np.median(ours):.1f} ms (90th percentile {np.percentile(ours, 90):.1f}), "
        f"FastGrowCut {np.median(theirs):.1f} ms, ratio {np.median(ours) / np.median(theirs):.2f}"
    )


def in_a_whole_scan(data):
    for case in load_cases("lidc_full_ct", data):
        scan, click = case.volume(), case.clicks_ras[0]
        whole = Volume(
            np.pad(scan.array, [(0, 400 - len(scan.array)), (0, 0), (0, 0)], "reflect"), scan.grid.ijk_to_ras
        )
        box = scan.grid.box_around(click, 25.5)
        crop = Volume(scan.array[box].copy(), scan.grid.cropped(box).ijk_to_ras)
        clicks = [partial(segment_blob, volume, click) for volume in (crop, whole)]
        crop_ms, whole_ms = np.median([[median_ms(run, 1) for run in clicks] for _ in range(15)], axis=0)
        crop_mb, whole_mb = map(peak_mb, clicks)
        print(
            f"Nodule {case.row['label']}: 51 mm crop {crop_ms:.1f} ms and {crop_mb:.0f} MB, "
            f"512×512×400 {whole_ms:.1f} ms and {whole_mb:.0f} MB, ratio {whole_ms / crop_ms:.2f}"
        )


def by_size():
    for diameter_mm, voxel_mm in ((4, 0.7), (50, 0.7), (150, 4), (12, 0.1)):
        phantom = ball_phantom(diameter_mm, spacing_ijk_mm=(voxel_mm,) * 3)
        click = partial(segment_blob, phantom.volume, phantom.lesions[0].center_ras)
        print(
            f"{diameter_mm} mm ball, {voxel_mm} mm voxels: a click {median_ms(click):.0f} ms and "
            f"{peak_mb(click):.0f} MB, looser {median_ms(partial(click().adjusted, 0.5)):.1f} ms"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    data = parser.parse_args().data
    beside_growcut(data)
    in_a_whole_scan(data)
    by_size()


if __name__ == "__main__":
    main()
