"""The folder of checkpoints, which one rank alone changes.

A checkpoint is built, and taken apart, under a hidden name. It appears and disappears by a rename.
"""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Collection
from pathlib import Path

from ..replacing import sync
from .manifest import (
    MANIFEST,
    SEAL,
    Manifest,
    NewerFormat,
    check_sizes,
    read_manifest,
    write_manifest,
)

_COMMITTED = re.compile(r"checkpoint-([0-9]{6,})")
_DEBRIS = re.compile(r"\.checkpoint-[0-9a-f]{16}\.partial")


def newest_first(folder: Path) -> list[Path]:
    try:
        names = os.listdir(folder)
    except FileNotFoundError:
        return []
    return sorted((folder / n for n in names if _COMMITTED.fullmatch(n)), key=_number, reverse=True)


def _number(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])


def _hidden_name(folder: Path) -> Path:
    return folder / f".checkpoint-{secrets.token_hex(8)}.partial"


def begin(folder: Path) -> Path:
    """An empty folder to write in. What killed jobs have left goes first, to make room."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for path in missing:
        with contextlib.suppress(PermissionError):  # a folder that we may write but not list
            sync(str(path.parent))
    for name in os.listdir(folder):
        if _DEBRIS.fullmatch(name):
            discard(folder / name)
    draft = _hidden_name(folder)
    draft.mkdir()
    return draft


def discard(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)  # the next save tries again


def commit(draft: Path, manifest: Manifest) -> Path:
    """Everything is on the disk before the name is, and the name before anything is pruned."""
    write_manifest(draft, manifest)
    sync(str(draft))
    number = max(map(_number, newest_first(draft.parent)), default=0) + 1
    checkpoint = draft.rename(draft.with_name(f"checkpoint-{number:06}"))
    sync(str(draft.parent))
    return checkpoint


def prune(folder: Path, keep: int, damaged: Collection[Path]) -> None:
    """Remove what is older than the newest `keep` that are not known to be damaged."""
    kept = 0
    for checkpoint in newest_first(folder):
        # What cannot be read is not known to be ours. The save has succeeded in any case.
        with contextlib.suppress(OSError, NewerFormat):
            manifest = read_manifest(checkpoint)
            if kept < keep:
                check_sizes(checkpoint, manifest)
                kept += checkpoint not in damaged
            elif _is_all_ours(checkpoint, manifest):
                discard(checkpoint.rename(_hidden_name(folder)))


def _is_all_ours(checkpoint: Path, manifest: Manifest) -> bool:
    ours = {MANIFEST, SEAL, *manifest.sizes}
    return not checkpoint.is_symlink() and ours.issuperset(os.listdir(checkpoint))
