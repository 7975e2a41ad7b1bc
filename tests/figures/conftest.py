import pytest
import torch
from oracles.networks import lively

from eqyolo.figures.chart import Chart, Diagram, Node, Series
from eqyolo.inference.loading import model_of
from eqyolo.models.architecture import Architecture
from eqyolo.models.checkpoint import Checkpoint


@pytest.fixture(scope="session")
def picture(digit_scene):
    """The 64×64 pixels round one digit."""
    left, top = (digit_scene.labels.boxes[0].reshape(2, 2).mean(axis=0) - 32).clip(0, 70).astype(int)
    return digit_scene.read()[top : top + 64, left : left + 64].copy()


@pytest.fixture(scope="session")
def odd_name():
    return "=1+1 <img src=x onerror=window.ran=1> $\\nonsense$"  # as mathematics, this would not parse


@pytest.fixture(scope="session")
def charts(odd_name):
    """One of each kind, by what a click on it sets."""
    angles, values = [0, 90, 180, 270], [0.9, 0.5, 0.7, 0.6]
    bands = [(value - 0.1, value + 0.05) for value in values]
    long_name = "yolo11x-obb-finetuned-on-harbours-and-airports.pt, floor"
    names = [f"backbone.stage{stride}_{part}" for stride in (2, 4, 8, 16, 32, 64) for part in range(5)]
    nodes = [
        Node(name, 2 ** (1 + row // 5), names[max(row - 1, 0) : row], [0.1, 0.9], ["#440154", "#fde725"])
        for row, name in enumerate(names)
    ]
    polar = [Series(odd_name, angles, values, intervals=bands, notes=[odd_name] * 4), Series(long_name, [0], [0.2], 1)]
    lines = [Series(f"{long_name} {index}", [-1, 0, 1], [0.1 * index, 0.5, 0.2 * index], index) for index in range(5)]
    bars = [Series(name, angles, values, "#d6455d", "bars", faint=[True, False] * 2) for name in (odd_name, "missed")]
    whiskers = [
        Series("a", [0.01, 0.1], [0.5, 0.7], kind="line+points", intervals=[(0.4, 0.6), None], labels=["1", "4"])
    ]
    return {
        "angle": Chart(odd_name, polar, polar=True, y_range=(0, 1), x_means="angle", threshold=0.25, x_now=45),
        "shift": Chart("Shift", lines, odd_name, odd_name, x_means="shift", x_now=0),
        "layer": Diagram(nodes, [odd_name, "other"], names[3]),
        "bars": Chart("Bars", bars, x_unit="°", percent=True),
        "whiskers": Chart("Time", whiskers, log_x=True, x_ticks={0.01: "10 ms", 0.1: odd_name}),
    }


@pytest.fixture(scope="session")
def oriented_eq():
    with torch.random.fork_rng():
        return model_of("oriented", Checkpoint(lively(Architecture("eq", 2, "lean", oriented=True)), ("a", "b")))
