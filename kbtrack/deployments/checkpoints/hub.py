"""Configuration files from Hugging Face's cache or hub. Weights are never fetched."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from kbtrack.code.shell.secrets import hidden
from kbtrack.deployments.checkpoints.files import (
    CONFIG,
    SIDE_FILES,
    Checkpoint,
    assemble,
    from_path,
    parse_json,
)
from kbtrack.support.errors import InputError
from kbtrack.support.files import read_text


class _UnreachableError(InputError):
    """The hub can't be asked, so the cache is all that there is."""


def local_cache() -> Path:
    """Where huggingface_hub keeps models. That package is optional, so it isn't asked."""
    env = os.environ
    home = env.get("HF_HOME") or f"{env.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    folder = env.get("HF_HUB_CACHE") or env.get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
    return Path(folder).expanduser()


def from_cache(name: str, caches: Iterable[Path]) -> Checkpoint | None:
    model, _, revision = name.partition("@")
    for cache in caches:
        folder = cache / f"models--{model.replace('/', '--')}"
        reference = folder / "refs" / (revision or "main")
        commit = read_text(reference).strip() if reference.is_file() else revision
        if commit and (folder / "snapshots" / commit / CONFIG).is_file():
            return from_path(folder / "snapshots" / commit, name)
    return None


def from_hub(name: str, offline: bool) -> Checkpoint:
    """`name` is OWNER/MODEL, or OWNER/MODEL@REVISION."""
    try:
        return _download(name, offline)
    except _UnreachableError:
        if cached := from_cache(name, [local_cache()]):
            return cached
        raise


def _download(name: str, offline: bool) -> Checkpoint:
    missing = f"There is no file or folder {name}"
    uncached = f"{missing}, nor is it in the Hugging Face cache"
    if offline or os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        rule = "--offline" if offline else "HF_HUB_OFFLINE"
        raise _UnreachableError(f"{uncached}, and {rule} forbids asking the hub for it.")
    try:
        from huggingface_hub import errors, hf_hub_download
    except ImportError:
        raise _UnreachableError(f"{uncached}. To ask the hub, install kbtrack[hub].") from None
    model, _, revision = name.partition("@")
    files = {}
    for file in (CONFIG, *SIDE_FILES):
        try:
            path = hf_hub_download(model, file, revision=revision or None)
        except errors.GatedRepoError:
            raise _UnreachableError(f"{model} is gated; ask for access and set HF_TOKEN.") from None
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
            raise _UnreachableError(
                f"{missing}, and the hub has no such model. If it is private, set HF_TOKEN."
            ) from None
        except errors.LocalEntryNotFoundError:
            raise _UnreachableError(f"{uncached}, and the hub could not be reached.") from None
        except errors.EntryNotFoundError:
            continue
        except Exception as error:  # Its HTTP client, and so its errors, differ between versions.
            reason = hidden(str(error).strip().partition("\n")[0])
            raise _UnreachableError(f"Cannot get {file} of {name} from the hub: {reason}") from None
        files[file] = parse_json(Path(path).read_bytes(), f"{name}/{file}")
    return assemble(name, files)
