import json
import warnings

import numpy as np
import pytest
from PIL import Image
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import MemoryFile


@pytest.fixture
def write(tmp_path):
    """Return a function that writes files by their paths, and returns their folder.

    A tuple is a picture's width, height and, if given, EXIF orientation. A dict is JSON.
    """

    def write_files(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, tuple):
                exif = Image.Exif()
                exif[0x0112] = content[2] if len(content) > 2 else 1
                Image.new("RGB", content[:2], (10, 20, 30)).save(path, "PNG", exif=exif)
            else:
                content = json.dumps(content) if isinstance(content, dict) else content
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path

    return write_files


@pytest.fixture(autouse=True)
def no_ultralytics_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path / "settings"))


@pytest.fixture
def raster_bytes():
    """Return a function that has GDAL write samples, as height×width×band, and returns the file's bytes."""

    def encode(samples, driver="GTiff", colours=None, names=None, mask=None, palette=None, **options):
        planes = np.moveaxis(np.atleast_3d(samples), 2, 0)
        count, height, width = planes.shape
        with warnings.catch_warnings(), MemoryFile() as file:
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            if driver == "JP2OpenJPEG":
                options |= {"codec": "JP2", "reversible": True, "quality": 100}
            with file.open(
                driver=driver, count=count, height=height, width=width, dtype=planes.dtype, **options
            ) as out:
                if colours:
                    out.colorinterp = [ColorInterp[colour] for colour in colours.split()]
                out.write(planes)
                if names:
                    out.descriptions = names.split()
                if mask is not None:
                    out.write_mask(mask)
                if palette:
                    out.write_colormap(1, palette)
            return file.read()

    return encode
