"""The network that a run starts from: a new one, or a trained one with its head fitted to the data's classes."""

from dataclasses import replace

import torch

from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import find_class
from eqyolo.models.architecture import KIND_TITLES, Architecture, Bins
from eqyolo.models.bases import shipped_bases
from eqyolo.models.checkpoint import Checkpoint
from eqyolo.models.detector import Detector
from eqyolo.models.sources import load_checkpoint
from eqyolo.training.recipe import Recipe
from eqyolo.training.resume import SavedRun


def load_start(recipe: Recipe) -> Checkpoint | None:
    """Return the model that the recipe fine-tunes, if any."""
    if not recipe.init:
        return None
    start = load_checkpoint(recipe.init)
    fixed = start.detector.architecture
    for option, own in (
        ("arch", fixed.kind),
        ("size", fixed.size),
        ("class_pooling", fixed.class_pooling),
        ("box_readout", fixed.box_readout),
        ("band_limited", fixed.band_limited),
    ):
        if getattr(recipe, option) not in (getattr(Recipe, option), own):
            raise EqyoloError(
                f"{recipe.init} is a {KIND_TITLES[fixed.kind]} of size {fixed.size}, which "
                f"--{option.replace('_', '-')} contradicts. Leave it out when you fine-tune."
            )
    if start.training.get("fused"):
        raise EqyoloError(
            f"{recipe.init} was saved after fuse(), without the batch norms that training needs. "
            "Give the best.pt or last.pt that Ultralytics' training wrote."
        )
    return start


def _architecture(recipe: Recipe, class_count: int, start: Checkpoint | None) -> Architecture:
    if start is not None:
        known = start.detector.architecture
        return replace(known, classes=class_count, oriented=bool(recipe.oriented), class_width=known.class_channels)
    assert recipe.arch is not None
    bins: Bins = "none" if recipe.size == "lean" else "signed"  # 16 bins would be much of a lean network's time
    head = recipe.class_pooling, recipe.box_readout, recipe.band_limited
    return Architecture(recipe.arch, class_count, recipe.size or "n", *head, bool(recipe.oriented), bins)


def starting_detector(
    recipe: Recipe, class_names: tuple[str, ...], start: Checkpoint | None, saved: SavedRun | None = None
) -> Detector:
    """Build the network to train, seeded by the recipe.

    Args:
        recipe: With the data's choices filled in.
        class_names: The data's classes.
        start: The model that is fine-tuned, whose weights are copied wherever they fit.
        saved: The run that is resumed. It fixes only the network's shape: `Trainer.restore` loads its weights.

    Returns:
        The detector, on the CPU.
    """
    architecture = _architecture(recipe, len(class_names), start)
    bases = start.detector.bases if start else shipped_bases() if architecture.has_orientations else None
    if bases and not start and (architecture.band_limited or not architecture.oriented):
        bases = bases.smoother()
    if saved:
        architecture, bases = saved.network_for(architecture, bases)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)  # torch.manual_seed would also reseed the caller's GPUs
        detector = Detector(architecture, bases)
    if start is not None:
        _inherit(detector, start, class_names)
    return detector


@torch.no_grad()
def _inherit(detector: Detector, start: Checkpoint, class_names: tuple[str, ...]) -> None:
    """Copy every weight that still fits. A class keeps its read-out if its name is known, wherever it now stands."""
    learnt = start.detector.state_dict()
    rows = [find_class(name, start.class_names) for name in class_names]
    for name, tensor in detector.state_dict().items():
        if name not in learnt:
            continue
        if ".class_readout." not in name:
            if tensor.shape == learnt[name].shape:
                tensor.copy_(learnt[name])
        elif tensor.shape[1:] == learnt[name].shape[1:]:
            for row, learnt_row in enumerate(rows):
                if learnt_row is not None:
                    tensor[row] = learnt[name][learnt_row]
