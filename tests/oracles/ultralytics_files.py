"""A YOLOv8 `.pt` file that fires, written without Ultralytics: its tree of modules under its classes' names."""

import sys
import types
from functools import cache
from unittest import mock

import cv2
import numpy as np
import torch
from oracles.firing import make_fire
from torch import nn

from eqyolo.data.digits import ten_digits
from eqyolo.models.architecture import Architecture
from eqyolo.models.blocks import SPPF, Bottleneck, C2f, ConvBlock
from eqyolo.models.detector import Detector

MODULE = "ultralytics.nn.modules"


@cache
def class_named(kind):
    return type(kind, (nn.Module,), {"__module__": MODULE})


def block(kind, **attributes):
    """Return a module that pickles as Ultralytics' class of this name. It has no `forward`."""
    module = class_named(kind)()
    for name, value in attributes.items():
        setattr(module, name, value)
    return module


def save(contents, path, kinds=()):
    """Pickle what `block` made. `kinds` names any classes beyond YOLOv8's."""
    modules = {MODULE.rsplit(".", depth)[0]: types.ModuleType(MODULE) for depth in range(3)}
    for kind in ("DetectionModel", "Conv", "Bottleneck", "C2f", "SPPF", "Concat", "Detect", "DFL", *kinds):
        setattr(modules[MODULE], kind, class_named(kind))
    with mock.patch.dict(sys.modules, modules):
        torch.save(contents, path)
    return path


def sample_pictures(side=160):
    """Return uint8 RGB pictures of digits and of coloured blotches, on which the made-up weights are fitted."""
    random = np.random.default_rng(0)
    noise = [random.integers(0, 256, (size, size, 3), np.uint8) for size in (6, 20, 50)]
    return [cv2.resize(each, (side, side)) for each in (ten_digits(0)[0], ten_digits(1)[0], *noise)]


def as_batch(pictures):
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255


def _theirs(ours):
    match ours:
        case ConvBlock():
            return block("Conv", conv=ours.conv, bn=ours.norm, act=nn.SiLU())
        case Bottleneck():
            return block("Bottleneck", cv1=_theirs(ours.first), cv2=_theirs(ours.second), add=ours.shortcut)
        case C2f():
            steps = nn.ModuleList(map(_theirs, ours.steps))
            return block("C2f", cv1=_theirs(ours.enter), cv2=_theirs(ours.mix), m=steps, c=ours.half_channels)
        case SPPF():
            return block("SPPF", cv1=_theirs(ours.enter), cv2=_theirs(ours.mix), m=ours.pool)


def yolov8(names=("person", "car", "dog"), pictures=None, share=0.02):
    """Return the tree of a YOLOv8n with random weights, on which about `share` of the cells fire.

    Args:
        names: The classes.
        pictures: uint8 RGB arrays of one size, with sides that are multiples of 32, on which it must fire.
        share: Of the cells.
    """
    with torch.random.fork_rng():
        torch.manual_seed(0)
        ours = Detector(Architecture("yolo", len(names)))
        heads = [ours.head8, ours.head16, ours.head32]
        readouts = [head.class_readout for head in heads], [head.box_readout for head in heads]
        make_fire(ours, as_batch(pictures or sample_pictures()), *readouts, share)
        dfl = nn.Conv2d(16, 1, 1, bias=False)
    dfl.weight.data = torch.arange(16.0).view(1, 16, 1, 1)
    layers = [_theirs(layer) for layer in ours.backbone.children()]
    for name, skip in (("merge16", 6), ("out8", 4), ("out16", 12), ("out32", 9)):
        down = getattr(ours.neck, name.replace("out", "down"), None) if name in ("out16", "out32") else None
        layers.append(_theirs(down) if down else nn.Upsample(scale_factor=2))
        layers += [block("Concat", d=1, f=[-1, skip]), _theirs(getattr(ours.neck, name))]
    boxes = nn.ModuleList(nn.Sequential(*map(_theirs, head.box), head.box_readout) for head in heads)
    classes = nn.ModuleList(nn.Sequential(*map(_theirs, head.classes), head.class_readout) for head in heads)
    layers.append(block("Detect", cv2=boxes, cv3=classes, dfl=block("DFL", conv=dfl, c1=16), f=[15, 18, 21]))
    for index, layer in enumerate(layers):
        layer.i, layer.f = index, getattr(layer, "f", -1)
    return block("DetectionModel", model=nn.Sequential(*layers), names=dict(enumerate(names))).eval()


def write_yolov8(path, imgsz=160, **keywords):
    """Write `yolov8(**keywords)` as a checkpoint, and return its path."""
    return save({"model": yolov8(**keywords).half(), "train_args": {"imgsz": imgsz}}, path)
