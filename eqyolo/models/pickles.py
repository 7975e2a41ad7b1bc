"""Reading a PyTorch file that holds live objects, without running anything that it names.

Every class or function in the pickle is replaced by an inert stand-in that only keeps its attributes, and PyTorch's
restricted unpickler does the reading.
"""

import pickletools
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
MAX_PICKLE_BYTES = 20_000_000  # without the tensors' data; the largest YOLO with its optimiser's state has under 2 MB
MAX_NAMES = 500
MAX_TUPLE_ITEMS = 5_000_000  # in all, with nested and shared tuples counted each time, as hashing them would
TORCH_PROTOCOL = 2
DILL_TYPE = "dill._dill._load_type"  # how dill names a built-in type, which the pickle then calls
DEFAULT_DICT = "collections.defaultdict"  # which the pickle then fills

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
    """Return the classes and functions that the file names, other than tensors and plain containers.

    Args:
        path: A file that `torch.save` wrote.
        name: What messages call it.

    Raises:
        EqyoloError: It is another kind of archive, is damaged, or is past the limits of size.
    """
    with _reading(name), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise EqyoloError(f"{name} is too large: it unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB.")
        if any(member.filename.endswith("/constants.pkl") for member in members):
            raise EqyoloError(f"{name} is a TorchScript export. Give the .pt file that it was exported from.")
        pickles = [member for member in members if member.filename.lower().endswith("/data.pkl")]
        if len(pickles) != 1:
            raise EqyoloError(f"{name} is a zip archive, not a checkpoint. Unpack it, and give the .pt file inside.")
        if pickles[0].file_size > MAX_PICKLE_BYTES:
            raise EqyoloError(f"{name} is too large: it holds over {MAX_PICKLE_BYTES / 1e6:g} MB beside its tensors.")
        pickled = archive.read(pickles[0])
        marker, protocol = pickled[:2]
        if marker == 0x80 and protocol > TORCH_PROTOCOL + 1:
            raise EqyoloError(
                f"{name} is a pickle of protocol {protocol}, which cannot be read safely. Nothing was run."
            )
        with path.open("rb") as file:
            names = sorted(torch.serialization.get_unsafe_globals_in_checkpoint(file))
        if len(names) > MAX_NAMES or _tuple_items(pickled) > MAX_TUPLE_ITEMS:
            raise EqyoloError(f"{name} is a pickle with far more classes or nested data than a checkpoint has.")
        return names


def _tuple_items(pickled: bytes) -> int:
    """Follow a pickle's stack with each tuple's size in its place. Hashing a huge one would hang or crash Python."""
    stack: list[int] = []
    marks, memo, total = [], {}, 0
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name == "MARK":
            marks.append(len(stack))
        elif opcode.name.endswith("PUT"):
            memo[argument] = stack[-1]
        elif opcode.name.endswith("GET"):
            stack.append(memo[argument])
            total += stack[-1]
        else:
            taken = opcode.stack_before
            marked = pickletools.markobject in taken
            start = marks.pop() - taken.index(pickletools.markobject) if marked else len(stack) - len(taken)
            size = 1 + sum(stack[start:]) if opcode.name.startswith("TUPLE") else 1
            stack[start:] = [size] * len(opcode.stack_after)
            total += size
        if total > MAX_TUPLE_ITEMS:
            break
    return total


def load_inert(path: Path, name: str, names: Sequence[str]) -> Any:
    """Return the file's contents, with stand-ins for its objects.

    Args:
        path: A file that `torch.save` wrote.
        name: What messages call it.
        names: What `names_in` returned for it.
    """
    special = {DILL_TYPE: lambda _: StandIn, DEFAULT_DICT: lambda *_: {}}
    with _reading(name), path.open("rb") as file:
        stand_ins: list[Any] = [
            (special.get(each) or type(each.rpartition(".")[2], (StandIn,), {}), each) for each in names
        ]
        with torch.serialization.safe_globals([StandIn, *stand_ins]):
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
