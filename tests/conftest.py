import os
import shutil
import sys
from dataclasses import dataclass
from functools import cache

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI everything is installed, so only the lack of a GPU excuses a skip."""
    report = yield
    if report.skipped and os.environ.get("EQYOLO_NO_SKIPS") and "CUDA" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"Skipped where nothing may be: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shipped():
    import eqyolo

    return cache(eqyolo.load)


@pytest.fixture(scope="session")
def digit_scene():
    """An upright test scene of four digits."""
    from eqyolo.data.digits import od_mnist

    return od_mnist("test").items[0]


@pytest.fixture(scope="session")
def aerial_photo():
    from importlib.resources import files

    from eqyolo import read_picture

    return read_picture((files("eqyolo_assets") / "samples" / "aerial.png").read_bytes())


@pytest.fixture(scope="session")
def escnn():
    return pytest.importorskip("escnn", reason="escnn is not installed; see 'Test' in the README")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = os.environ.get("EQYOLO_CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.skip("there is no chromium on PATH or in EQYOLO_CHROMIUM")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@dataclass(frozen=True)
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process."""
    from eqyolo.cli import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["eqyolo", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return run
