"""One detector and its optimiser, a step at a time, with the state that resuming needs."""

from dataclasses import replace

import torch
from torch import Tensor

from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import find_class
from eqyolo.models.architecture import KIND_TITLES, Architecture
from eqyolo.models.bases import solve_bases
from eqyolo.models.checkpoint import Checkpoint
from eqyolo.models.decode import cell_table
from eqyolo.models.detector import Detector
from eqyolo.models.sources import load_checkpoint
from eqyolo.replicas import Replicas
from eqyolo.training.allocator import keep_freed_memory
from eqyolo.training.assignment import Targets
from eqyolo.training.loss import detection_loss
from eqyolo.training.optimiser import Optimiser
from eqyolo.training.recipe import Recipe


def starting_detector(recipe: Recipe, class_names: tuple[str, ...]) -> Detector:
    start = load_checkpoint(recipe.init) if recipe.init else None
    with torch.random.fork_rng(devices=[]):
        if start is None:
            assert recipe.arch is not None
            architecture = Architecture(
                recipe.arch,
                len(class_names),
                recipe.size or "n",
                recipe.class_pooling,
                recipe.box_readout,
                recipe.band_limited,
            )
            bases = solve_bases() if architecture.has_orientations else None
        else:
            _check_start(recipe, start)
            architecture, bases = replace(start.detector.architecture, classes=len(class_names)), start.detector.bases
        torch.default_generator.manual_seed(recipe.seed)  # torch.manual_seed would also reseed the caller's GPUs
        detector = Detector(architecture, bases)
    if start is not None:
        _inherit(detector, start, class_names)
    return detector


def _check_start(recipe: Recipe, start: Checkpoint) -> None:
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


@torch.no_grad()
def _inherit(detector: Detector, start: Checkpoint, class_names: tuple[str, ...]) -> None:
    """Copy every weight that still fits. A class keeps its read-out if its name is known, wherever it now stands."""
    learnt = start.detector.state_dict()
    rows = [find_class(name, start.class_names) for name in class_names]
    for name, tensor in detector.state_dict().items():
        if ".class_readout." not in name:
            if tensor.shape == learnt[name].shape:
                tensor.copy_(learnt[name])
        elif tensor.shape[1:] == learnt[name].shape[1:]:
            for row, learnt_row in enumerate(rows):
                if learnt_row is not None:
                    tensor[row] = learnt[name][learnt_row]


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


class Trainer:
    def __init__(self, detector: Detector, device: torch.device, replicas: Replicas) -> None:
        if device.type == "cpu":
            keep_freed_memory()
        self.detector = detector.to(device).train()
        for module in detector.modules():
            if isinstance(module, torch.nn.Conv2d):
                module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device, self.dtype, self.replicas = device, fast_dtype(device), replicas
        self.optimiser = Optimiser(detector, self.dtype)

    def step(self, pictures: Tensor, targets: Targets, rate: float) -> float:
        """Learn from one batch, and return its loss."""
        try:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
                logits = self.detector(pictures.to(self.device))
            cells = cell_table(*pictures.shape[2:]).to(self.device)
            loss = detection_loss(logits, cells, targets.to(self.device)).total
            loss.backward()
        except torch.OutOfMemoryError as error:
            raise EqyoloError(f"{self.device} ran out of memory. Lower --batch or --crop, with --overwrite.") from error
        with torch.no_grad():
            gradients = [parameter.grad for parameter in self.detector.parameters() if parameter.grad is not None]
            statistics = [buffer for name, buffer in self.detector.named_buffers() if ".running_" in name]
            self.replicas.average([*gradients, *statistics, loss])
        if not loss.isfinite():
            raise EqyoloError("The loss is no longer a number. Train again with a lower --rate and --overwrite.")
        self.optimiser.step(rate)
        return loss.item()

    def state(self) -> dict[str, Tensor]:
        """Return the live tensors of the weights and the optimiser."""
        return self.detector.state_dict() | dict(self.optimiser.state())

    @torch.no_grad()
    def restore(self, saved: dict[str, Tensor]) -> None:
        """Fill the state from saved tensors. Raises ValueError, and changes nothing, where they do not fit."""
        state = self.state()
        if any(name not in saved or saved[name].shape != tensor.shape for name, tensor in state.items()):
            raise ValueError("its tensors do not fit the network")
        for name, tensor in state.items():
            tensor.copy_(saved[name])
