import pytest

from eqyolo.explain.subject import Subject


@pytest.fixture(scope="session")
def picture(digit_scene):
    return digit_scene.read()


@pytest.fixture(scope="session")
def eq(shipped, picture):
    """Eq-YOLO's strongest digit, upright."""
    return Subject.of(shipped("digits-eq"), picture)


@pytest.fixture(scope="session")
def yolo(shipped, eq, picture):
    """The same digit before YOLOv8."""
    return eq.seen_by(shipped("digits-yolo"), picture)
