"""Downloading a checkpoint from Hugging Face: the only time that eqyolo uses the network."""

from pathlib import Path

from eqyolo.errors import EqyoloError

HUB_PREFIX = "hf://"


def download(address: str, max_bytes: int) -> Path:
    """Return the cached copy of `hf://owner/repo[@revision]/file`."""
    from huggingface_hub import errors, hf_hub_download

    parts = address.removeprefix(HUB_PREFIX).split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise EqyoloError(f"{address} is incomplete. Write it as hf://owner/repo/file, such as hf://me/cars/best.pt.")
    repo, _, revision = f"{parts[0]}/{parts[1]}".partition("@")
    reasons: dict[type[Exception], str] = {
        errors.GatedRepoError: f"{repo} is gated; accept its terms and run `hf auth login`",
        errors.RepositoryNotFoundError: f"there is no repository {repo}, or it is private (run `hf auth login`)",
        errors.RevisionNotFoundError: f"{repo} has no revision {revision}",
        errors.RemoteEntryNotFoundError: f"{repo} has no file {parts[2]}",
    }
    try:
        try:
            size = hf_hub_download(repo, parts[2], revision=revision or None, dry_run=True).file_size or 0
        except errors.DryRunError:
            size = 0  # the hub is out of reach: the download below serves a cached copy, or says why it cannot
        if size > max_bytes:
            raise EqyoloError(f"{address} is too large: {size / 1e9:.1f} GB, and the limit is {max_bytes / 1e9:g} GB.")
        return Path(hf_hub_download(repo, parts[2], revision=revision or None))
    except EqyoloError:
        raise
    except Exception as error:  # the client raises its own errors, its HTTP library's, and the system's
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__ else error
        known = (reason for kind, reason in reasons.items() if isinstance(error, kind))
        reason = next(known, None) or " ".join(f"{type(cause).__name__}: {cause}".split())[:300].rstrip(".")
        raise EqyoloError(f"Cannot download {address}: {reason}.") from error
