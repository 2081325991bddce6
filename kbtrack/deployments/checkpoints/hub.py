"""Configuration files from the Hugging Face hub. Weights are never fetched."""

from __future__ import annotations

from pathlib import Path

from kbtrack.deployments.checkpoints.files import (
    CONFIG,
    SIDE_FILES,
    Checkpoint,
    assemble,
    parse_json,
)
from kbtrack.support.errors import InputError


def from_hub(name: str, offline: bool) -> Checkpoint:
    """`name` is OWNER/MODEL, or OWNER/MODEL@REVISION."""
    missing = f"There is no file or folder {name}"
    if offline:
        raise InputError(f"{missing}, and --offline forbids asking the Hugging Face hub for it.")
    try:
        from huggingface_hub import errors, hf_hub_download
    except ImportError:
        raise InputError(
            f"{missing}. To read it from the Hugging Face hub, install kbtrack[hub]."
        ) from None
    model, _, revision = name.partition("@")
    files = {}
    for file in (CONFIG, *SIDE_FILES):
        try:
            path = hf_hub_download(model, file, revision=revision or None)
        except errors.GatedRepoError:
            raise InputError(f"{model} is gated; ask for access and set HF_TOKEN.") from None
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
            raise InputError(
                f"{missing}, and the hub has no such model. If it is private, set HF_TOKEN."
            ) from None
        except errors.LocalEntryNotFoundError:
            raise InputError(f"{missing}, and the hub could not be reached for {file}.") from None
        except errors.EntryNotFoundError:
            continue
        except Exception as error:  # Its HTTP client, and so its errors, differ between versions.
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"Cannot get {file} of {name} from the hub: {reason}") from None
        files[file] = parse_json(Path(path).read_bytes(), f"{name}/{file}")
    return assemble(name, files)
