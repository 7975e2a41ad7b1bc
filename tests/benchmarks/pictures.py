"""Peak memory and CPU time of reading one large picture, in each format.

python tests/benchmarks/pictures.py [SIDE] [CASE…]
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil

from eqyolo.data.pictures import aerial_sample

TILED = {"tiled": True, "compress": "zstd", "zstd_level": 1}
CASES = {  # driver, bands, type, creation options
    "tiff": ("GTiff", 4, "uint8", TILED),
    "tiff16": ("GTiff", 4, "uint16", TILED),
    "jpeg": ("JPEG", 3, "uint8", {}),
    "progressive": ("JPEG", 3, "uint8", {"progressive": "on"}),
    "png": ("PNG", 4, "uint8", {"zlevel": 1}),
    "png16": ("PNG", 3, "uint16", {"zlevel": 1}),
    "jpeg2000": ("JP2OpenJPEG", 1, "uint16", {"quality": 2}),
}
READ = """
import re, sys, time
from eqyolo.data.pictures import read_picture
assert read_picture(sys.argv[1]).any()
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(f"{peak * 1024 / 1e9:.1f} GB, {time.process_time():.0f} s")
"""


def write(path, side, driver, bands, dtype, options):
    """Write a picture whose first rows repeat the sample photo. The rest is black, so that writing is quick."""
    photo = np.moveaxis(aerial_sample(), 2, 0)[[0, 1, 2, 0][:bands]].astype(dtype) * (1 if dtype == "uint8" else 16)
    band = np.tile(photo, (1, 1, side // photo.shape[2] + 1))[..., :side]
    source = path.with_suffix(".source")
    with rasterio.open(source, "w", "GTiff", side, side, bands, dtype=dtype, **TILED) as file:
        file.write(band, window=((0, band.shape[1]), (0, side)))
    rasterio.shutil.copy(source, path, driver, **options)


def main(side="20000", *cases):
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    for case in cases or CASES:
        with tempfile.TemporaryDirectory() as folder, rasterio.Env(GDAL_CACHEMAX=2**28):
            write(path := Path(folder, "picture"), int(side), *CASES[case])
            print(case, subprocess.check_output([sys.executable, "-c", READ, path], text=True), end="", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
