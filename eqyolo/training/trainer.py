"""One detector and its optimiser, a step at a time, with the state that resuming needs."""

import torch
from torch import Tensor, nn

from eqyolo.errors import EqyoloError
from eqyolo.models.decode import cell_table
from eqyolo.models.detector import Detector
from eqyolo.models.kits import NORM_MOMENTUM
from eqyolo.replicas import Replicas
from eqyolo.training.assignment import Targets
from eqyolo.training.loss import detection_loss
from eqyolo.training.optimiser import Optimiser

FULL_MOMENTUM_RATE = 3e-4  # below this rate the norms' momentum falls in proportion, so a tiny rate changes nothing


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


class Trainer:
    """Takes training steps, with the gradients averaged over the replicas.

    Args:
        detector: It is moved to `device`, and trained in place.
        device: Where the steps run.
        replicas: The processes that share each batch.
        rate: The peak learning rate.
    """

    def __init__(self, detector: Detector, device: torch.device, replicas: Replicas, rate: float) -> None:
        self.detector = detector.to(device).train()
        for module in detector.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = NORM_MOMENTUM * min(rate / FULL_MOMENTUM_RATE, 1)
            if isinstance(module, nn.Conv2d):
                module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device, self.dtype, self.replicas, self.rate = device, fast_dtype(device), replicas, rate
        self.optimiser = Optimiser(detector, self.dtype)

    def step(self, pictures: Tensor, targets: Targets, factor: float = 1.0) -> float:
        """Learn from one batch at `factor` times the rate, and return its loss."""
        try:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
                logits = self.detector(pictures.to(self.device))
            cells = cell_table(*pictures.shape[2:]).to(self.device)
            loss = detection_loss(self.detector.head8, logits, cells, targets.to(self.device)).total
            loss.backward()
        except torch.OutOfMemoryError as error:
            raise EqyoloError(f"{self.device} ran out of memory. Lower --batch or --crop, with --overwrite.") from error
        with torch.no_grad():
            gradients = [parameter.grad for parameter in self.detector.parameters() if parameter.grad is not None]
            statistics = [buffer for name, buffer in self.detector.named_buffers() if ".running_" in name]
            self.replicas.average([*gradients, *statistics, loss])
        if not loss.isfinite():
            raise EqyoloError("The loss is no longer a number. Train again with a lower --rate and --overwrite.")
        self.optimiser.step(factor * self.rate)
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
