"""What needs no browser."""

import gc
import subprocess
import sys
import weakref
from importlib.resources import files

import pytest

from eqyolo.errors import EqyoloError
from eqyolo.inference.model import Model
from eqyolo_app.messages import without_flags
from eqyolo_app.session import store
from eqyolo_app.session.backend import Backend
from eqyolo_app.session.visitors import KEPT_FOLDERS


@pytest.fixture(scope="module")
def backend():
    backend = Backend(None, None, None, {})
    yield backend
    backend.close()


def new_page(backend, link=""):
    return backend.page(backend.open_tab(None, None, link))


def frame(backend, page, **changes):
    return backend.frame({"tab": page.tab.id, "changes": changes})


def add_folder(page, folder, rename=lambda path: path):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    page.gallery.add_folder(paths, [rename(str(path.relative_to(folder.parent))) for path in paths])


def test_each_new_angle_is_a_real_pass_and_a_new_threshold_is_none(backend, monkeypatch):
    page, passes, look = new_page(backend, "#scene=digits:77"), [], Model.look
    monkeypatch.setattr(Model, "look", lambda *arguments: passes.append(1) or look(*arguments))
    for changes, total in (
        ({}, 2),
        ({"angle": 90}, 4),
        ({"conf": 0.6, "iou": 0.2, "overlay": 8}, 4),
        ({"angle": 7}, 6),
    ):
        page.set(**changes)
        assert "frame" in frame(backend, page)
        assert len(passes) == total


@pytest.mark.parametrize("changes", [{"angle": 400}, {"picture": "aerial"}, {"selection": {"x": "left"}}])
def test_a_bad_request_gets_its_cause(backend, changes):
    assert next(iter(changes)) in frame(backend, new_page(backend), **changes)["error"]


def test_a_model_that_makes_room_is_freed_and_comes_back_when_its_visitor_does(backend, odd_model, monkeypatch):
    monkeypatch.setattr(backend.store, "_models", store.LRUCache(2))
    first = new_page(backend, "#view=map&gradCam=true")
    first.scenes.choose_model(1, first.scenes.add_model_file(odd_model, "best.safetensors"))
    count = frame(backend, first)["frame"]["sides"][1]["count"]
    first.inspector.sheet()
    model = weakref.ref(first.tab.models()[1])
    for _ in range(2):
        new_page(backend).scenes.add_model_file(odd_model, "best.safetensors")
    gc.collect()
    assert model() is None
    assert frame(backend, first)["frame"]["sides"][1]["count"] == count


def test_no_visitor_can_name_anothers_upload(backend, digits_file, odd_model, folder):
    owner, other = new_page(backend), new_page(backend)
    owner.scenes.upload(digits_file, "four.png")
    model = owner.scenes.add_model_file(odd_model, "best.safetensors")
    add_folder(owner, folder)
    for attempt in (
        lambda: other.scenes.show(owner.settings.picture),
        lambda: other.scenes.show(f"{owner.gallery.dataset_id}:0"),
        lambda: other.scenes.choose_model(0, model),
        lambda: other.scenes.choose_model(0, str(odd_model)),
        lambda: other.scenes.download_model(str(odd_model)),
    ):
        with pytest.raises(EqyoloError):
            attempt()
    assert backend.open_tab(other.tab.visitor.id, owner.tab.id, "")["visitor"] == other.tab.visitor.id


def test_a_folder_is_deleted_when_newer_ones_replace_it_and_reaches_nothing_outside(backend, folder, digits_file):
    page = new_page(backend)
    add_folder(page, folder)
    first = page.gallery.dataset.items[0].path
    for _ in range(KEPT_FOLDERS):
        assert first.exists()
        add_folder(page, folder)
    assert not first.exists()

    with pytest.raises(EqyoloError, match="not a path inside"):
        add_folder(page, folder, rename=lambda path: f"../{path}")
    (folder / "data.yaml").write_text(f"val: {digits_file.parent}\nnames: [a]")
    with pytest.raises(EqyoloError, match="outside the folder"):
        add_folder(page, folder)
    assert len(page.gallery.dataset.items) == 3


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("About 2 hours. --limit N audits a sample.", "About 2 hours."),
        ("It was stretched from 3 to 90; --range LOW,HIGH changes that.", "It was stretched from 3 to 90."),
        ("--map a=b: the data has no class 'b'.", "a=b: the data has no class 'b'."),
        ("my--file.png is empty.", "my--file.png is empty."),
    ],
)
def test_advice_names_no_flag(said, shown):
    assert without_flags(said) == shown


def test_the_page_is_laid_out_without_torch():
    program = "import sys, eqyolo_app.serve as s; s.App(None, None, None, {}); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_browsers_code_stays_small():
    sources = [
        each for each in (files("eqyolo_app") / "viewer").iterdir() if each.name.endswith((".js", ".css", ".html"))
    ]
    assert sum(len(each.read_text("utf-8").splitlines()) for each in sources) <= 1600
