import pytest
import torch
from oracles.networks import lively

from eqyolo.explain.subject import Subject
from eqyolo.inference.loading import model_of
from eqyolo.models.architecture import Architecture
from eqyolo.models.checkpoint import Checkpoint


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


@pytest.fixture(scope="session")
def oriented_eq():
    with torch.random.fork_rng():
        return model_of("oriented", Checkpoint(lively(Architecture("eq", 2, "lean", oriented=True)), ("a", "b")))
