import pytest
from PIL import Image


@pytest.fixture
def pictures(tmp_path, monkeypatch, digit_scene):
    """Work in a folder that holds `digits.png` (120×134), `blank.png` and `broken.png`."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(digit_scene.read()[:, :120]).save("digits.png")
    Image.new("RGB", (50, 40)).save("blank.png")
    (tmp_path / "broken.png").write_bytes((tmp_path / "digits.png").read_bytes()[:200])
    return tmp_path
