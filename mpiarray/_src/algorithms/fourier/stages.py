"""Take an array through the stages of a transform."""

from ...array.share import Share, TiledShare
from ...devices.base import DType
from ...layout.tiling import Tiling
from ...primitives.transfer import transferred
from ...rules.fourier import Step, after_steps, fourier_stages
from ..slicing import sliced
from .four_step import transformed_in_shards
from .lines import in_slabs, one_sided, real_part, transformed


def result_tiling(source: TiledShare, steps: tuple[Step, ...]) -> Tiling:
    return after_steps(*fourier_stages(_trimmed(source, steps).tiling, steps)[-1])


def _trimmed(share: TiledShare, steps: tuple[Step, ...]) -> TiledShare:
    """A view without the elements that the steps ignore, so that those are not sent."""
    for axis, length in {step.axis: step.reads for step in reversed(steps)}.items():
        share = sliced(share, axis, 0, length)
    return share


def take_steps(source: TiledShare, steps: tuple[Step, ...], norm: str, dtype: DType) -> TiledShare:
    """A fresh C-contiguous result, in the layout of the last stage. Collective."""
    share = _trimmed(source, steps)
    stages = fourier_stages(share.tiling, steps)
    if not share.tiling.size:
        return Share.empty(after_steps(*stages[-1]), dtype, share.device, zeroed=True)
    remaining = len(steps)
    for stage in stages:
        share = transferred(share, stage.tiling)
        if _suits_slabs(share, stage.steps):
            share, remaining = in_slabs(share, stage.steps, norm), remaining - len(stage.steps)
            continue
        for step in stage.steps:
            remaining -= 1
            overwrite = not share.device.may_overlap(share.block, source.block)
            real = not remaining and dtype.kind == "f"
            share = _take_step(share, step, norm, overwrite, real)
    is_ready = share.dtype == dtype and share.block.flags.c_contiguous
    return share if is_ready else share.copied(dtype)


def _suits_slabs(share: TiledShare, steps: tuple[Step, ...]) -> bool:
    """Whether several plain steps with complex results leave the slowest axis alone."""
    block, tiling = share.block, share.tiling
    is_large = block.size > share.device.piece_sizes[1] and block.flags.c_contiguous
    if not is_large or len({step.axis for step in steps} - {0}) < max(len(steps), 2):
        return False
    is_real = share.dtype.kind != "c"
    return all(
        not tiling.splits[step.axis].mesh_axes
        and step.n == tiling.shape[step.axis]
        and (step.kind in ("fft", "ifft") or (step.kind == "rfft" and is_real and step is steps[0]))
        for step in steps
    )


def _take_step(share: TiledShare, step: Step, norm: str, overwrite: bool, real: bool) -> TiledShare:
    """One step. `real` says that it is the last of a transform with a real result.

    An "rfft" that is not the first step, or an "irfft" that is not the last, runs as a complex
    transform. So it commutes with the other axes' steps, and needs no transpose of its own.
    """
    share, keep = sliced(share, step.axis, 0, step.reads), step.writes
    is_sharded = bool(share.tiling.splits[step.axis].mesh_axes)
    if step.kind == "rfft" and (is_sharded or share.dtype.kind == "c"):
        step = step._replace(kind="fft")
    elif step.kind == "irfft" and (is_sharded or not real):
        share, step, overwrite = one_sided(share, step), step._replace(kind="ifft"), True
    if is_sharded:
        return transformed_in_shards(share, step, norm, keep, real)
    share = sliced(transformed(share, step, norm, overwrite), step.axis, 0, keep)
    return real_part(share) if real else share
