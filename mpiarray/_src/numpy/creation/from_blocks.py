"""Arrays from data that differs between the ranks, which must first agree on what it is."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ...array.distarray import Access, DistArray, is_meta
from ...comm.mesh import default_mesh, is_virtual
from ...devices import HOST, Block
from ...devices.base import DType, NoValuesError
from ...devices.selection import adopt_gpu, as_block, can_be_own_gpu, is_gpu_array
from ...dispatch.arguments import checked_root, plain_array
from ...dispatch.placing import mesh_of, tiling_of
from ...dispatch.polling import can_poll, poll_members
from ...layout.boxes.checks import box_tiling_of_boxes
from ...layout.boxes.tiling import BoxTiling
from ...layout.grid import Grid, find_rank
from ...layout.inference import guess_geometry, infer_geometry
from ...layout.layout import Layout, checked_layout, checked_mesh
from ...layout.region import Box, Shape, ShapeLike, as_integers, as_shape
from ...layout.strides import Strides, common_strides
from ...layout.tiling import Tiling
from ...ops.creation import allocate, scatter_from_root, wrap_blocks
from ..declaring import entry_point


@entry_point
def distribute(
    a: Any, layout: Layout | None = None, root: int = 0, *, device: str | None = None
) -> DistArray:
    """Distribute an array that only `root` has; the other ranks' `a` is ignored.

    Collective. After its shape and dtype, each rank is sent its own part. A meta array is given
    on every rank, and then nothing is sent.
    """
    mesh = mesh_of(layout)
    root, is_dry = checked_root(root, mesh), is_meta(a) or not can_poll(mesh)
    if is_dry and a is None:
        raise NoValuesError(f"only rank {root} knows the shape of this array, and cannot be asked")
    whole: Any = None

    def describe() -> tuple[Shape, DType, bool] | None:
        nonlocal whole
        if mesh.rank != root and not is_dry:
            return None
        if a is None:
            raise TypeError(f"the root, rank {root}, must give the array, not None")
        whole = a if is_meta(a) else plain_array(a)
        return whole.shape, whole.dtype, is_gpu_array(whole)

    roots, answers = zip(*poll_members(mesh, lambda: (root, describe()), is_meta(a)), strict=True)
    if len(set(roots)) > 1:
        raise ValueError(f"all ranks must name the same root, but they gave {sorted(set(roots))}")
    shape, dtype, on_gpu = answers[root]
    origin = "meta" if is_meta(a) or is_virtual(mesh) else "cuda" if on_gpu else "cpu"
    device = origin if device is None and origin != "cpu" else device
    return scatter_from_root(whole, root, origin, tiling_of(shape, layout), dtype, device)


class _BlockInfo(NamedTuple):
    shape: Shape
    dtype: DType
    strides: Strides
    writable: bool
    gpu: int | None
    on_own_gpu: bool


def _described(value: Any, blocks: list[Block]) -> _BlockInfo:
    """Also adds `value` to `blocks`."""
    if isinstance(value, DistArray):
        raise TypeError(f"a block must be this rank's own array, such as .local, not {value!r}")
    block, gpu = as_block(value)
    HOST.check_dtype(block.dtype)
    blocks.append(block)
    writable = gpu is not None or block.flags.writeable
    own = gpu is not None and can_be_own_gpu(gpu)
    return _BlockInfo(block.shape, block.dtype, block.strides, writable, gpu, own)


@entry_point
def from_local(block: Any, layout: Layout, shape: ShapeLike | None = None) -> DistArray:
    """Wrap each rank's `block`, without a copy. Collective, but only metadata moves.

    A block is a NumPy or CuPy array, or anything with DLPack. The blocks may be uneven, unless
    `layout` fixes their sizes. Replicas must be equal. A rank that holds nothing gives None or a
    zero-size block. A box layout that is not bound needs `shape`.

    Meta blocks give a meta array, and nothing is sent. Unless `shape` or `layout` says otherwise,
    the other ranks' blocks are then taken to be like this one.
    """
    mesh, blocks = checked_layout(layout).mesh, list[Block]()
    if block is None and not can_poll(mesh):
        raise NoValuesError("only other ranks know the dtype of this array, and cannot be asked")

    def describe() -> tuple[_BlockInfo | None, Shape | None]:
        claimed = None if shape is None else as_shape(shape)
        if is_meta(block):
            return _BlockInfo(block.shape, block.dtype, block.strides, True, None, False), claimed
        return None if block is None else _described(block, blocks), claimed

    infos, claims = zip(*poll_members(mesh, describe, is_meta(block)), strict=True)
    if is_meta(block) or not can_poll(mesh):
        guessed = guess_geometry(layout, infos[0].shape, claims[0])
        return allocate(guessed, infos[0].dtype, "meta" if can_poll(mesh) else None)
    tiling = infer_geometry(layout, [info and info.shape for info in infos], claims)
    held = [(rank, info) for rank, info in enumerate(infos) if info and _has_block(tiling, rank)]
    given = held or [(rank, info) for rank, info in enumerate(infos) if info]
    return _wrapped(blocks if _has_block(tiling, mesh.rank or 0) else [], tiling, given)


def _has_block(tiling: Tiling | BoxTiling, rank: int) -> bool:
    return bool(tiling.rows_of(rank) if isinstance(tiling, BoxTiling) else tiling.regions(rank))


@entry_point
def from_blocks(
    pairs: Iterable[tuple[Box, Any]], shape: ShapeLike, mesh: Grid | None = None
) -> DistArray:
    """Wrap each rank's own ``(Box, array)`` pairs, as `blocks` gives them, without a copy.

    Collective, but only metadata moves. The boxes of all ranks must tile `shape` exactly.
    """
    grid, blocks = default_mesh() if mesh is None else checked_mesh(mesh), list[Block]()
    if not can_poll(grid):
        raise NoValuesError("only the other ranks know their boxes; use Layout.from_boxes")

    def describe() -> tuple[list[tuple[Box, _BlockInfo]], Shape]:
        own = sorted((_checked_pair(grid, *pair) for pair in pairs), key=lambda p: p[0].offset)
        return [(box, _checked_fit(box, _described(b, blocks))) for box, b in own], as_shape(shape)

    answers, shapes = zip(*poll_members(grid, describe), strict=True)
    if len(set(shapes)) > 1:
        raise ValueError(f"the ranks disagree on the shape: {sorted(set(shapes))}")
    box_tiling = box_tiling_of_boxes(grid, (box for own in answers for box, _ in own), shapes[0])
    held = [(rank, info) for rank, own in enumerate(answers) for _, info in own]
    return _wrapped(blocks, box_tiling, held)


def _checked_pair(mesh: Grid, box: Box, block: Any) -> tuple[Box, Any]:
    if not isinstance(box, Box):
        raise TypeError(f"from_blocks takes pairs of a Box and an array, not of {box!r}")
    if find_rank(mesh, box.rank, box) != mesh.rank:
        raise ValueError(f"each rank gives its own boxes, but rank {mesh.rank} gave {box}")
    return Box(as_integers(box.offset), as_integers(box.shape), box.rank), block


def _checked_fit(box: Box, info: _BlockInfo) -> _BlockInfo:
    if info.shape != box.shape:
        raise ValueError(f"{box} was given a block of shape {info.shape}")
    return info


def _wrapped(
    blocks: Sequence[Block], tiling: Tiling | BoxTiling, held: Sequence[tuple[int, _BlockInfo]]
) -> DistArray:
    dtype, device = _common_dtype(held), _common_device(held, tiling.grid)
    access = Access.WRITABLE if all(info.writable for _, info in held) else Access.READ_ONLY
    forms = [(info.shape, info.strides) for _, info in held]
    strides = common_strides(forms, tiling.shape, dtype.itemsize)
    return wrap_blocks(blocks, tiling, dtype, device, strides, access)


def _common_device(held: Sequence[tuple[int, _BlockInfo]], mesh: Grid) -> str:
    gpus = {info.gpu for _, info in held}
    if gpus == {None}:
        return "cpu"
    if all(info.on_own_gpu for _, info in held):
        for own in {info.gpu for rank, info in held if rank == mesh.rank}:
            adopt_gpu(own or 0)
        return "cuda"
    if len(gpus) == 1:
        return f"cuda:{gpus.pop()}"
    ranks = {info.gpu: rank for rank, info in reversed(held)}
    found = [f"{'cpu' if gpu is None else f'GPU {gpu}'} on rank {r}" for gpu, r in ranks.items()]
    raise ValueError(
        f"the blocks disagree in device: {', '.join(found)}; put them all on the host, "
        "or each on the GPU that device='cuda' gives its rank"
    )


def _common_dtype(held: Sequence[tuple[int, _BlockInfo]]) -> DType:
    (first, model), *others = held
    for rank, info in others:
        if info.dtype != model.dtype:
            raise TypeError(
                f"the blocks disagree in dtype: {model.dtype} on rank {first}, "
                f"{info.dtype} on rank {rank}"
            )
    return model.dtype
