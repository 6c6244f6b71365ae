"""`Checkpointer`: a program's state, saved so that no crash loses it."""

import hashlib
import json
import operator
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ...array.distarray import DistArray
from ...comm.local_errors import is_local, on_each_rank
from ...comm.opening import open_device
from ...comm.predicting import poll
from ...diagnostics.recording import call_as, refuse_in_trace
from ...diagnostics.source import warn
from ...layout.grid import includes
from ...layout.layout import Layout
from ..arrays import load, save
from . import folder as folders
from .manifest import (
    PIECE_BYTES,
    Damage,
    Manifest,
    check_sizes,
    checksums_from,
    digests_of_share,
    read_manifest,
)
from .signals import LISTENER, all_ranks, stop_requested_on
from .values import Encoder, Node, check_choice, decoded, without_seeds

Result = TypeVar("Result")


class Checkpointer:
    """Numbered checkpoints in `folder`, which all ranks see and one job writes to at a time.

    The newest `keep` are kept. From its creation on, SIGUSR1 is caught for `stop_requested`.
    Creating it and its methods are collective over the communicator that the default mesh was
    made from, so ranks outside a ``Mesh(ranks=...)`` take part.
    """

    def __init__(self, folder: str | os.PathLike[str], keep: int = 2) -> None:
        self.folder, self.keep = Path(os.fsdecode(folder)).absolute(), operator.index(keep)
        if self.keep < 1:
            raise ValueError(f"keep must be at least 1, not {keep}")
        LISTENER.listen()
        self._mesh = all_ranks()
        self._damaged: set[Path] = set()

    def __repr__(self) -> str:
        return f"Checkpointer({str(self.folder)!r}, keep={self.keep})"

    def stop_requested(self) -> bool:
        """Whether any rank has had SIGUSR1. Collective: one `Allreduce` of 8 bytes."""
        return stop_requested_on(self._mesh)

    def save(self, /, **state: Any) -> Path | None:
        """Add a checkpoint and return its path, or raise and leave the others as they were.

        Collective. Each rank writes its part of each `DistArray`, and reads back its share of the
        files for the checksums. Other values must be equal on all ranks. A dry run writes nothing.
        """
        return self._as_operation("save", self._save, state)

    def restore(
        self,
        *,
        layout: Layout | Mapping[str, Any] | None = None,
        device: str | Mapping[str, Any] | None = None,
    ) -> dict[str, Any] | None:
        """What the newest sound checkpoint was saved with, or None if there is no checkpoint.

        `layout` and `device` are for all arrays, or dicts by name. Each damaged checkpoint gives a
        `RuntimeWarning`; if all are damaged, that is a `ValueError`.

        Collective. Each rank verifies its share of the files, and reads its part of each array.
        """
        choices = {"layout": layout, "device": device}
        state, reports = self._as_operation("restore", self._restore, choices)
        for report in reports:
            warn(report)
        return state

    def _as_operation(self, name: str, work: Callable[[Any], Result], given: Any) -> Result:
        """One call to records, profiles and checks, which take its ranks from the mesh."""
        arguments = self._mesh, given
        return call_as(f"Checkpointer.{name}", lambda mesh, given: work(given), arguments, {})

    def _save(self, state: dict[str, Any]) -> Path | None:
        encoder = Encoder(with_values=self._has_values)
        values = self._on_each_rank(
            lambda: {name: encoder.node(v, name) for name, v in state.items()}
        )
        self._check_agreement(values, encoder.arrays)
        if not self._has_values:
            for file, array in encoder.arrays.items():
                save(self.folder / file, array)
            return None
        draft = self._on_first_rank(lambda: folders.begin(self.folder))
        try:
            manifest = self._write(draft, values, encoder.arrays)
            checkpoint = self._on_first_rank(lambda: folders.commit(draft, manifest))
        except Exception as error:
            if not is_local(error):
                self._on_first_rank(lambda: folders.discard(draft))
            raise
        self._damaged.discard(checkpoint)  # its number is reused if the user has removed that one
        self._on_first_rank(lambda: folders.prune(self.folder, self.keep, self._damaged))
        return checkpoint

    def _restore(self, choices: dict[str, Any]) -> tuple[dict[str, Any] | None, list[str]]:
        """The state, and a warning for each checkpoint that was passed over."""
        reports = []
        for checkpoint in self._on_first_rank(lambda: folders.newest_first(self.folder)):
            try:
                manifest = self._verified(checkpoint)
            except Damage as damage:
                self._damaged.add(checkpoint)
                reports.append(f"{checkpoint} is damaged: {damage}")
                continue
            state = self._read(checkpoint, manifest, choices)
            return state, [f"{report}; using {checkpoint.name}" for report in reports]
        if reports:
            advice = "no checkpoint is usable; to start afresh, move these away"
            raise ValueError("\n  ".join([f"{advice}:", *reports]))
        return None, []

    def _check_agreement(self, values: dict[str, Node], arrays: dict[str, DistArray]) -> None:
        """Rank 0 writes the manifest, so what another rank has besides would be lost."""
        facts: dict[str, Node] = {"the folder": str(self.folder), "the list of names": list(values)}
        facts |= {f"the value {name!r}": node for name, node in values.items()}
        for file, array in arrays.items():
            is_inside = includes(self._mesh, array.mesh)
            facts[f"the mesh of {file}"] = list(array.mesh._processes) if is_inside else []
        first, *others = self._poll(lambda: {k: _fingerprint(v) for k, v in facts.items()})
        for rank, other in enumerate(others, 1):
            if what := next((what for what in first if other.get(what) != first[what]), None):
                raise ValueError(f"cannot save: {what} differs between ranks 0 and {rank}")
        for file, array in arrays.items():
            if self._has_values and not includes(self._mesh, array.mesh):
                raise ValueError(f"cannot save {file}: its mesh has ranks outside {self._mesh}")

    def _write(
        self, draft: Path, values: dict[str, Node], arrays: dict[str, DistArray]
    ) -> Manifest:
        for file, array in arrays.items():
            self._on_each_rank(save, draft / file, array)
        sizes = self._on_first_rank(
            lambda: {file: (draft / file).stat().st_size for file in arrays}
        )
        return Manifest(values, sizes, self._checksums(draft, sizes, PIECE_BYTES), PIECE_BYTES)

    def _verified(self, checkpoint: Path) -> Manifest:
        manifest = self._on_first_rank(lambda: read_manifest(checkpoint))
        self._on_first_rank(lambda: check_sizes(checkpoint, manifest))
        if self._has_values:
            found = self._checksums(checkpoint, manifest.sizes, manifest.piece_bytes)
            if wrong := [file for file in found if found[file] != manifest.checksums[file]]:
                raise Damage(f"wrong checksum of {', '.join(wrong)}")
        return manifest

    def _read(self, checkpoint: Path, manifest: Manifest, choices: dict[str, Any]) -> Any:
        def read_array(file: str, **chosen: Any) -> DistArray:
            limit = manifest.sizes[file]  # whatever dtype was saved must come back
            return self._on_each_rank(load, checkpoint / file, max_header_size=limit, **chosen)

        state = {"dict": list(manifest.values.items())}
        for keyword, choice in choices.items():
            check_choice(choice, state, keyword)
        return decoded(state, read_array, choices)

    def _checksums(self, folder: Path, sizes: dict[str, int], piece_bytes: int) -> dict[str, str]:
        rank, ranks = self._mesh._rank, self._mesh.size
        shares = self._poll(lambda: digests_of_share(folder, sizes, piece_bytes, rank, ranks))
        return checksums_from(sizes, shares)

    @property
    def _has_values(self) -> bool:
        refuse_in_trace("uses a checkpoint")
        return open_device(self._mesh, "cpu").has_values

    def _poll(self, ask: Callable[[], Result]) -> list[Result]:
        return poll(open_device(self._mesh, "cpu"), self._mesh, ask)

    def _on_first_rank(self, work: Callable[[], Result]) -> Result:
        """Rank 0's result or error, on all ranks."""
        is_root = self._mesh.rank == 0 or not self._has_values
        result: Any = self._poll(work if is_root else lambda: None)[0]
        return result

    def _on_each_rank(self, work: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
        device = open_device(self._mesh, "cpu")
        return on_each_rank(device, self._mesh, lambda: work(*args, **kwargs))


def _fingerprint(node: Node) -> bytes:
    comparable = json.loads(json.dumps(node), object_hook=without_seeds)
    return hashlib.sha256(json.dumps(comparable).encode()).digest()[:16]
