"""Finding a model by what the user typed: a shipped name, a path, or `hf://owner/repo/file`."""

from importlib.resources import as_file, files
from pathlib import Path

from eqyolo.errors import EqyoloError
from eqyolo.models.checkpoint import Checkpoint, read_checkpoint
from eqyolo.models.hub import HUB_PREFIX, download
from eqyolo.models.shipped import SHIPPED
from eqyolo.models.ultralytics import read_ultralytics

MAX_CHECKPOINT_BYTES = 2_000_000_000  # YOLOv8x with its optimiser's state has about 0.55 GB
ZIP_SIGNATURE = b"PK"


def load_checkpoint(source: str | Path) -> Checkpoint:
    name = str(source)
    if name in SHIPPED:
        with as_file(files("eqyolo_assets") / "models" / f"{name}.safetensors") as path:
            return read_checkpoint(path, name)
    if name.startswith(HUB_PREFIX):
        return read_model_file(download(name, MAX_CHECKPOINT_BYTES), name)
    if name.startswith(("http://", "https://")):
        raise EqyoloError(f"{name} is a web address. Download the file first, or write it as hf://owner/repo/file.")
    return read_model_file(Path(source).expanduser() if name.startswith(("~/", "~\\")) else Path(source), name)


def read_model_file(path: Path, name: str) -> Checkpoint:
    """Read one of our checkpoints or one of Ultralytics', whatever the file is called. None of its code runs."""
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
        return read_checkpoint(path, name)
    if start.startswith(ZIP_SIGNATURE):
        return read_ultralytics(path, name)
    kind = "a bare pickle, which is never opened" if start.startswith(b"\x80") else "not a checkpoint"
    if start.startswith(b"version h"):
        kind = "a Git LFS pointer, not the checkpoint itself (run `git lfs pull`)"
    elif start.startswith(b"\x08"):
        kind = "an ONNX file, which has no layers to look into"
    raise EqyoloError(f"{name} is {kind}. eqyolo reads its own .safetensors files and Ultralytics' YOLOv8 .pt files.")
