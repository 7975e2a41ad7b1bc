"""The manual: its tutorials run, what is made from code is current, and its links lead somewhere."""

import importlib.util
import inspect
import re
from pathlib import Path

import pytest

import eqyolo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("assets/*.md"), *ROOT.glob("docs/**/*.md")]
specification = importlib.util.spec_from_file_location("build", ROOT / "docs" / "build.py")
build = importlib.util.module_from_spec(specification)
specification.loader.exec_module(build)

CLAIMS = {
    "equivariance": r"Eq-YOLO at 0°: (\[.+\])\n.*\nEq-YOLO at 90°: \1(?s:.*)Eq-YOLO: scores differ by up to 0\.0000",
    "audit": r"matcher: rotation; worst mAP50 0\.[0-4]",
    "train": r"rotated(?s:.*)\nmean +128 +\S+ +\S+ +(0\.9|1\.0)",
}


@pytest.mark.parametrize("tutorial", build.TUTORIALS, ids=lambda path: path.stem)
def test_a_tutorial_runs_and_shows_what_it_says(tutorial, tmp_path):
    assert re.search(CLAIMS[tutorial.stem], build.run_tutorial(tutorial, tmp_path))


def test_the_reference_and_the_notebook_are_those_of_their_sources():
    assert (ROOT / "docs" / "api.md").read_text() == build.api_reference(), "run: python docs/build.py text"
    assert build.NOTEBOOK.read_text() == build.notebook(), "run: python docs/build.py text"
    assert sorted(name for names in build.SECTIONS.values() for name in names) == sorted(eqyolo.__all__)


@pytest.mark.parametrize("name", eqyolo.__all__)
def test_what_is_public_documents_every_argument(name):
    thing = getattr(eqyolo, name)
    members = [getattr(thing, each) for each in vars(thing) if each[0] != "_"] if inspect.isclass(thing) else [thing]
    assert inspect.getdoc(thing)
    for function in filter(lambda each: inspect.isfunction(each) or inspect.ismethod(each), members):
        arguments = set(inspect.signature(function).parameters) - {"self"}
        assert not {each for each in arguments if f"{each}:" not in inspect.getdoc(function)}, function.__qualname__


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
