"""Downloading a checkpoint from Hugging Face: the only time that eqyolo uses the network."""

from pathlib import Path

from eqyolo.errors import EqyoloError

HUB_PREFIX = "hf://"


def download(address: str, max_bytes: int) -> Path:
    """Return the cached copy of `hf://owner/repo[@revision]/file`."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    parts = address.removeprefix(HUB_PREFIX).split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise EqyoloError(f"{address} is incomplete. Write it as hf://owner/repo/file, such as hf://me/cars/best.pt.")
    repo, _, revision = f"{parts[0]}/{parts[1]}".partition("@")
    file, branch = parts[2], revision or None
    reasons: dict[type[Exception], str] = {
        errors.GatedRepoError: f"{repo} is gated; accept its terms and run `hf auth login`",
        errors.RepositoryNotFoundError: f"there is no repository {repo}, or it is private (run `hf auth login`)",
        errors.RevisionNotFoundError: f"{repo} has no revision {revision}",
        errors.RemoteEntryNotFoundError: f"{repo} has no file {file}",
    }
    try:
        # Asking first also spares the half minute for which a download retries a hub that is out of reach.
        size = get_hf_file_metadata(hf_hub_url(repo, file, revision=branch)).size or 0
        if size <= max_bytes:
            return Path(hf_hub_download(repo, file, revision=branch))
    except Exception as error:  # the client raises its own errors, its HTTP library's, and the system's
        reason = next((reason for kind, reason in reasons.items() if isinstance(error, kind)), None)
        if reason is None and not isinstance(error, errors.HFValidationError):
            cached = try_to_load_from_cache(repo, file, revision=branch)
            if isinstance(cached, str):
                return Path(cached)
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__ else error
        reason = reason or " ".join(f"{type(cause).__name__}: {cause}".split())[:300].rstrip(".")
        raise EqyoloError(f"Cannot download {address}: {reason}.") from error
    raise EqyoloError(f"{address} is too large: {size / 1e9:.1f} GB, and the limit is {max_bytes / 1e9:g} GB.")
