"""A manifest and the checksums in it, as docs/checkpoints.md specifies them."""

import errno
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .values import check_node

FORMAT, VERSION = "mpiarray checkpoint", 1
MANIFEST, SEAL = "manifest.json", "manifest.sha256"
PIECE_BYTES = 1 << 22
_ARRAY_FILE = re.compile(r"[0-9][A-Za-z0-9_-]*\.npy")
# Others, such as a lack of permission, say nothing about the checkpoint.
_SIGNS_OF_DAMAGE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EIO)


class Damage(OSError):
    """Why a checkpoint cannot be used."""


class NewerFormat(ValueError):
    """A checkpoint of a later release."""


class Manifest(NamedTuple):
    values: dict[str, Any]
    sizes: dict[str, int]
    checksums: dict[str, str]
    piece_bytes: int


def write_manifest(folder: Path, manifest: Manifest) -> None:
    files = {
        file: {"bytes": size, "checksum": manifest.checksums[file]}
        for file, size in manifest.sizes.items()
    }
    document = {"format": FORMAT, "version": VERSION, "piece_bytes": manifest.piece_bytes}
    document |= {"files": files, "values": manifest.values}
    text = json.dumps(document, indent=1, allow_nan=False).encode() + b"\n"
    for name, content in ((MANIFEST, text), (SEAL, _seal_of(text))):
        with open(folder / name, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def _seal_of(text: bytes) -> bytes:
    return f"{hashlib.sha256(text).hexdigest()}  {MANIFEST}\n".encode()


def read_manifest(folder: Path) -> Manifest:
    with _reading(MANIFEST):
        text = (folder / MANIFEST).read_bytes()
    with _reading(SEAL):
        seal = (folder / SEAL).read_bytes()
    if seal.lower().split()[:1] != _seal_of(text).split()[:1]:  # tools differ in all but the digest
        raise Damage(f"{MANIFEST} does not match {SEAL}")
    try:
        return _parsed(json.loads(text), folder)
    except (NewerFormat, MemoryError):
        raise
    except Exception as error:  # from JSON, Base64, struct or NumPy
        raise Damage(f"{MANIFEST} is malformed ({type(error).__name__}: {error})") from error


def _parsed(document: Any, folder: Path) -> Manifest:
    if document["format"] != FORMAT:
        raise ValueError(f"its format is {document['format']!r}")
    if document["version"] > VERSION:
        raise NewerFormat(
            f"{folder} has format version {document['version']}, and this mpiarray reads up to "
            f"version {VERSION}; install a later release"
        )
    if document["version"] != VERSION:
        raise ValueError(f"its version is {document['version']!r}")
    files, piece_bytes = document["files"], document["piece_bytes"]
    if type(piece_bytes) is not int or piece_bytes < 1:
        raise ValueError(f"piece_bytes is {piece_bytes!r}")
    for file in files:
        if not _ARRAY_FILE.fullmatch(file):
            raise ValueError(f"{file!r} is not the name of an array's file")
    sizes = {file: int(entry["bytes"]) for file, entry in files.items()}
    checksums = {file: entry["checksum"] for file, entry in files.items()}
    check_node(list(document["values"].values()), files)
    return Manifest(document["values"], sizes, checksums, piece_bytes)


def check_sizes(folder: Path, manifest: Manifest) -> None:
    for file, expected in manifest.sizes.items():
        with _reading(file):
            size = (folder / file).stat().st_size
        if size != expected:
            raise Damage(f"{file} has {size} bytes instead of {expected}")


def digests_of_share(
    folder: Path, sizes: Mapping[str, int], piece_bytes: int, rank: int, ranks: int
) -> dict[str, bytes]:
    """The digests of the pieces that start in this rank's share of all the files' bytes."""
    total, digests, start = sum(sizes.values()), {}, 0
    for file, size in sizes.items():
        first, last = (min(max(total * r // ranks - start, 0), size) for r in (rank, rank + 1))
        offsets = range(first + -first % piece_bytes, last, piece_bytes)
        if offsets:
            # One rank has seen the file. If another cannot, they do not share the folder.
            with _reading(file, (errno.EIO,)):
                digests[file] = _digests(folder / file, offsets, size)
        start += size
    return digests


def _digests(path: Path, offsets: range, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(offsets.start)
        pieces = (file.read(min(offsets.step, size - offset)) for offset in offsets)
        return b"".join(hashlib.sha256(piece).digest() for piece in pieces)


def checksums_from(sizes: Mapping[str, int], shares: Sequence[dict[str, bytes]]) -> dict[str, str]:
    """Join every rank's `digests_of_share`."""
    sums = {file: hashlib.sha256() for file in sizes}
    for share in shares:
        for file, digests in share.items():
            sums[file].update(digests)
    return {file: checksum.hexdigest() for file, checksum in sums.items()}


@contextmanager
def _reading(name: str, signs: Sequence[int] = _SIGNS_OF_DAMAGE) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in signs:
            raise
        raise Damage(f"{name} cannot be read ({error.strerror})") from error
