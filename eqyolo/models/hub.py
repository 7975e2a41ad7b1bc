"""Downloading a checkpoint from Hugging Face: the only time that eqyolo uses the network."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from eqyolo.errors import EqyoloError
from eqyolo.files import replacing

HUB_PREFIX = "hf://"


def download(address: str, max_bytes: int) -> Path:
    """Return the cached copy of a file, at any `hf://` address that the hub's client reads."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.utils import parse_hf_uri

    form = "Write it as hf://owner/repo/file, such as hf://me/cars/best.pt."
    try:
        uri = parse_hf_uri(address)
    except errors.HfUriError as error:
        raise EqyoloError(f"{' '.join(str(error).split()).rstrip('.')}. {form}") from None
    if not uri.path_in_repo:
        raise EqyoloError(f"{address} is incomplete. {form}")
    if uri.type == "bucket":
        return _from_bucket(address, uri.id, uri.path_in_repo, max_bytes)
    repo, file, revision = uri.id, uri.path_in_repo, uri.revision
    where: dict[str, Any] = {"revision": revision, "repo_type": uri.type}
    reasons: dict[type[Exception], str] = {
        errors.GatedRepoError: f"{repo} is gated; accept its terms and run `hf auth login`",
        errors.RepositoryNotFoundError: f"there is no repository {repo}, or it is private (run `hf auth login`)",
        errors.RevisionNotFoundError: f"{repo} has no revision {revision}",
        errors.RemoteEntryNotFoundError: f"{repo} has no file {file}",
    }
    try:
        # Asking first also spares the half minute for which a download retries a hub that is out of reach.
        size = get_hf_file_metadata(hf_hub_url(repo, file, **where)).size or 0
        if size <= max_bytes:
            return Path(hf_hub_download(repo, file, **where))
    except Exception as error:  # the client raises its own errors, its HTTP library's, and the system's
        reason = next((reason for kind, reason in reasons.items() if isinstance(error, kind)), None)
        if reason is None and not isinstance(error, errors.HFValidationError):
            cached = try_to_load_from_cache(repo, file, **where)
            if isinstance(cached, str):
                return Path(cached)
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__ else error
        raise EqyoloError(f"Cannot download {address}: {reason or _one_line(cause)}.") from error
    raise _too_large(address, size, max_bytes)


def _from_bucket(address: str, bucket: str, file: str, max_bytes: int) -> Path:
    """A bucket has no revisions, so the client caches none of its files. This keeps one copy for each address."""
    from huggingface_hub import cached_assets_path, download_bucket_files, get_bucket_file_metadata

    path = cached_assets_path("eqyolo", bucket, sha256(file.encode()).hexdigest()) / f"model{Path(file).suffix}"
    try:
        size = get_bucket_file_metadata(bucket, file).size
        if size <= max_bytes:
            with replacing(path) as partial:
                download_bucket_files(bucket, [(file, partial)], raise_on_missing_files=True)
            return path
    except Exception as error:
        raise EqyoloError(f"Cannot download {address}: {_one_line(error)}.") from error
    raise _too_large(address, size, max_bytes)


def _one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300].rstrip(".")


def _too_large(address: str, size: int, max_bytes: int) -> EqyoloError:
    return EqyoloError(f"{address} is too large: {size / 1e9:.1f} GB, and the limit is {max_bytes / 1e9:g} GB.")
