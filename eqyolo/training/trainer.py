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
            architecture, bases = replace(start.detector.architecture, classes=len(class_names)), start.detector.bases
            if (recipe.arch or architecture.kind, recipe.size or architecture.size) != (
                architecture.kind,
                architecture.size,
            ):
                raise EqyoloError(
                    f"{recipe.init} is a {KIND_TITLES[architecture.kind]} of size {architecture.size}, which "
                    "--arch or --size contradicts. Leave them out when you fine-tune."
                )
        torch.manual_seed(recipe.seed)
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
        self.detector = detector.to(device).train()
        for module in detector.modules():
            if isinstance(module, torch.nn.Conv2d):
                module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device, self.dtype, self.replicas = device, fast_dtype(device), replicas
        self.optimiser = Optimiser(detector, self.dtype)

    def step(self, pictures: Tensor, targets: Targets, rate: float) -> float:
        """Learn from one batch, and return its loss."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            logits = self.detector(pictures.to(self.device))
        cells = cell_table(*pictures.shape[2:]).to(self.device)
        loss = detection_loss(logits, cells, targets.to(self.device)).total
        loss.backward()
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
        for name, tensor in self.state().items():
            tensor.copy_(saved[name])
