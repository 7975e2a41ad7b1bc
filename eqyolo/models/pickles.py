"""Reading a PyTorch file that holds live objects, without running anything that it names.

Every class or function in the pickle is replaced by an inert stand-in that only keeps its attributes, and PyTorch's
restricted unpickler does the reading.
"""

import threading
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from eqyolo.errors import EqyoloError

MAX_UNPACKED_BYTES = 4_000_000_000
TORCH_PROTOCOL = 2
DILL_TYPE = "dill._dill._load_type"  # how dill names a built-in type, which the pickle then calls

_safe_globals_lock = threading.Lock()  # torch keeps that list for the whole process


class StandIn:
    """Takes the place of a pickled object, and does nothing but hold its attributes."""

    def __new__(cls, *arguments: object) -> "StandIn":
        return super().__new__(cls)

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


def names_in(path: Path, name: str) -> list[str]:
    """Return the classes and functions that the file names, other than tensors and plain containers."""
    with _reading(name), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise EqyoloError(f"{name} is too large: it unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB.")
        if any(member.filename.endswith("/constants.pkl") for member in members):
            raise EqyoloError(f"{name} is a TorchScript export. Give the .pt file that it was exported from.")
        pickled = next((member for member in members if member.filename.endswith("/data.pkl")), None)
        if pickled is None:
            raise EqyoloError(f"{name} is a zip archive, not a checkpoint. Unpack it, and give the .pt file inside.")
        with archive.open(pickled) as file:
            marker, protocol = file.read(2)
        if marker == 0x80 and protocol > TORCH_PROTOCOL + 1:
            raise EqyoloError(
                f"{name} is a pickle of protocol {protocol}, which cannot be read safely. Nothing was run."
            )
        with path.open("rb") as file:
            return sorted(torch.serialization.get_unsafe_globals_in_checkpoint(file))


def load_inert(path: Path, name: str, names: Sequence[str]) -> Any:
    """Return the file's contents, with a stand-in for each object of the classes in `names`."""
    stand_ins: list[Any] = [StandIn]
    for each in names:
        stand_in = (lambda _: StandIn) if each == DILL_TYPE else type(each.rpartition(".")[2], (StandIn,), {})
        stand_ins.append((stand_in, each))
    with _reading(name), path.open("rb") as file, torch.serialization.safe_globals(stand_ins):
        return torch.load(file, map_location="cpu", weights_only=True)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        with _safe_globals_lock, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except EqyoloError:
        raise
    except Exception as error:  # a damaged pickle can fail in any way
        reason = f"it cannot be read as a PyTorch file ({type(error).__name__})"
        raise EqyoloError(f"{name} is damaged or cut short: {reason}.") from error
