import json

import pytest
from PIL import Image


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
