"""Finding a model's file by what the user typed, and telling what kind of file it is."""

from importlib.resources import files
from pathlib import Path
from typing import Literal

from eqyolo.errors import EqyoloError
from eqyolo.models.checkpoint import Checkpoint, read_checkpoint
from eqyolo.models.hub import HUB_PREFIX, download
from eqyolo.models.shipped import SHIPPED
from eqyolo.models.ultralytics import read_ultralytics

MAX_CHECKPOINT_BYTES = 2_000_000_000  # YOLOv8x with its optimiser's state has about 0.55 GB
ZIP_SIGNATURE = b"PK"

FileKind = Literal["eqyolo", "ultralytics", "onnx"]


def locate(source: str | Path) -> Path:
    """Return the file of a shipped model's name, a path, or `hf://owner/repo/file`, which is downloaded if need be."""
    name = str(source)
    if name in SHIPPED:
        return Path(str(files("eqyolo_assets") / "models" / f"{name}.safetensors"))
    if name.startswith(HUB_PREFIX):
        return download(name, MAX_CHECKPOINT_BYTES)
    if name.startswith(("http://", "https://")):
        raise EqyoloError(f"{name} is a web address. Download the file first, or write it as hf://owner/repo/file.")
    return Path(source).expanduser() if name.startswith(("~/", "~\\")) else Path(source)


def file_kind(path: Path, name: str) -> FileKind:
    """Tell a model file's kind from its first bytes, whatever it is called.

    Args:
        path: The file.
        name: What to call it in an error.
    """
    try:
        with path.open("rb") as file:
            start, size = file.read(9), path.stat().st_size
    except FileNotFoundError:
        if path.suffix or len(path.parts) > 1:
            raise EqyoloError(f"The checkpoint {name} does not exist.") from None
        choices = f"a checkpoint's path, hf://owner/repo/file, or one of {', '.join(SHIPPED)}"
        raise EqyoloError(f"There is no model '{name}'. Give {choices}.") from None
    except IsADirectoryError:
        raise EqyoloError(f"'{name}' is a folder, not a checkpoint. Give a file, such as weights/best.pt.") from None
    except OSError as error:
        raise EqyoloError(f"Cannot read the checkpoint {name}: {error.strerror}.") from error
    if size > MAX_CHECKPOINT_BYTES:
        limit = f"the limit for a checkpoint is {MAX_CHECKPOINT_BYTES / 1e9:g} GB"
        raise EqyoloError(f"{name} is too large: {size / 1e9:.1f} GB, and {limit}.")
    if size == 0:
        raise EqyoloError(f"The checkpoint {name} is empty.")
    if start[8:] == b"{":
        return "eqyolo"
    if start.startswith(ZIP_SIGNATURE):
        return "ultralytics"
    if start.startswith(b"\x08"):
        return "onnx"
    kind = "a bare pickle, which is never opened" if start.startswith(b"\x80") else "not a checkpoint"
    if start.startswith(b"version h"):
        kind = "a Git LFS pointer, not the checkpoint itself (run `git lfs pull`)"
    raise EqyoloError(f"{name} is {kind}. eqyolo reads its own .safetensors files, Ultralytics' .pt files and ONNX.")


def load_checkpoint(source: str | Path) -> Checkpoint:
    """Return a network that can be trained: one of ours, or a YOLOv8 of Ultralytics'. None of the file's code runs."""
    path, name = locate(source), str(source)
    kind = file_kind(path, name)
    if kind == "onnx":
        raise EqyoloError(f"{name} is an ONNX file, which cannot be trained. Give the file that it was exported from.")
    return read_checkpoint(path, name) if kind == "eqyolo" else read_ultralytics(path, name)
