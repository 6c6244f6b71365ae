"""Arrays from data that differs between the ranks, which must first agree on what it is.

On a mesh of some ranks only, the others hear the answers too: they could not know them otherwise.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from ...array.distarray import Access, DistArray, is_meta
from ...array.share import BoxShare, Share, TiledShare
from ...comm.mesh import default_mesh, is_connected, parent_of
from ...comm.opening import open_device
from ...comm.predicting import poll
from ...devices import HOST, Block, Device
from ...devices.base import DType, NoValuesError
from ...devices.monoids import check_partial
from ...devices.selection import adopt_gpu, as_block, can_be_own_gpu, is_gpu_array
from ...dispatch.arguments import checked_root, plain_array
from ...dispatch.placing import mesh_of, tiling_of
from ...dispatch.regularising import takes_boxes
from ...dispatch.results import assign, new_array
from ...layout.boxes.checks import box_tiling_of_boxes
from ...layout.boxes.tiling import BoxTiling
from ...layout.grid import Grid, find_rank, rank_map
from ...layout.inference import guess_geometry, infer_geometry
from ...layout.layout import Layout, checked_layout, checked_mesh
from ...layout.region import Box, Shape, ShapeLike, as_integers, as_shape
from ...layout.strides import Strides, common_strides
from ...layout.tiling import Tiling, owned_by
from ..declaring import entry_point

Answer = TypeVar("Answer")


def _ask_members(mesh: Grid, ask: Callable[[], Answer]) -> list[Answer]:
    parent = parent_of(mesh)
    answers: Any = poll(HOST, parent, lambda: ask() if mesh.is_member else None)
    return [answers[rank] for rank in rank_map(mesh, parent, partly=True)]


def _cannot_ask(mesh: Grid) -> bool:
    return not is_connected(parent_of(mesh))


def _pretend_to_ask(mesh: Grid, device: Device, answer: Any) -> None:
    poll(open_device(parent_of(mesh), device.name), parent_of(mesh), lambda: answer)


@entry_point
@takes_boxes
def distribute(
    a: Any, layout: Layout | None = None, root: int = 0, *, device: str | None = None
) -> DistArray:
    """Distribute an array that only `root` has; the other ranks' `a` is ignored.

    Collective. After its shape and dtype, each rank is sent its own part. A meta array is given
    on every rank, and then nothing is sent.
    """
    mesh = mesh_of(layout)
    root = checked_root(root, mesh)
    if is_meta(a) or _cannot_ask(mesh):
        return _distribute_outline(a, mesh, layout, root, device)
    whole: Any = None

    def describe() -> tuple[Shape, DType, bool] | None:
        nonlocal whole
        if mesh.rank != root:
            return None
        if a is None:
            raise TypeError(f"the root, rank {root}, must give the array, not None")
        whole = plain_array(a)
        return whole.shape, whole.dtype, is_gpu_array(whole)

    described = _ask_members(mesh, describe)[root]
    assert described is not None
    shape, dtype, on_gpu = described
    origin = open_device(mesh, "cuda" if on_gpu else "cpu")
    where = origin if on_gpu and device is None else open_device(mesh, device)
    result = new_array(tiling_of(shape, layout), dtype, where)
    at_root = owned_by(mesh, shape, root)
    block = origin.empty(at_root.local_shape, dtype) if whole is None else origin.from_host(whole)
    assign(result._share, TiledShare(block, at_root, origin))
    return result


def _distribute_outline(
    a: Any, mesh: Grid, layout: Layout | None, root: int, device: str | None
) -> DistArray:
    if a is None:
        raise NoValuesError(f"only rank {root} knows the shape of this array, and cannot be asked")
    a = a if is_meta(a) else plain_array(a)
    where = open_device(mesh, device or ("meta" if is_meta(a) else None))
    if where.has_values:
        a._share.device.require_values()
    _pretend_to_ask(mesh, where, (a.shape, a.dtype, False))
    result = new_array(tiling_of(a.shape, layout), a.dtype, where)
    assign(result._share, Share.empty(owned_by(mesh, a.shape, root), a.dtype, where))
    return result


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
@takes_boxes
def from_local(block: Any, layout: Layout, shape: ShapeLike | None = None) -> DistArray:
    """Wrap each rank's `block`, without a copy. Collective, but only metadata moves.

    A block is a NumPy or CuPy array, or anything with DLPack. The blocks may be uneven, unless
    `layout` fixes their sizes. Replicas must be equal. A rank that holds nothing gives None or a
    zero-size block. A box layout that is not bound needs `shape`.

    Meta blocks give a meta array, and nothing is sent. Unless `shape` or `layout` says otherwise,
    the other ranks' blocks are then taken to be like this one.
    """
    mesh, blocks = checked_layout(layout).mesh, []  # type: ignore[var-annotated]
    if is_meta(block) or _cannot_ask(mesh):
        return _from_outline(block, layout, shape)

    def describe() -> tuple[_BlockInfo | None, Shape | None]:
        claimed = None if shape is None else as_shape(shape)
        return None if block is None else _described(block, blocks), claimed

    infos, claims = zip(*_ask_members(mesh, describe), strict=True)
    tiling = infer_geometry(layout, [info and info.shape for info in infos], claims)
    held = [(rank, info) for rank, info in enumerate(infos) if info and _has_block(tiling, rank)]
    given = held or [(rank, info) for rank, info in enumerate(infos) if info]
    return _wrapped(blocks if _has_block(tiling, mesh._rank) else [], tiling, given)


def _has_block(geometry: Tiling | BoxTiling, rank: int) -> bool:
    return bool(
        geometry.rows_of(rank) if isinstance(geometry, BoxTiling) else geometry.regions(rank)
    )


def _from_outline(block: Any, layout: Layout, shape: ShapeLike | None) -> DistArray:
    if block is None:
        raise NoValuesError("only other ranks know the dtype of this array, and cannot be asked")
    block, mesh = block if is_meta(block) else plain_array(block), layout.mesh
    where = open_device(mesh, None if _cannot_ask(mesh) else "meta")
    geometry = guess_geometry(layout, block.shape, None if shape is None else as_shape(shape))
    _pretend_to_ask(
        mesh, where, (_BlockInfo(block.shape, block.dtype, block.shape, True, None, False), shape)
    )
    return new_array(geometry, block.dtype, where)


@entry_point
@takes_boxes
def from_blocks(
    pairs: Iterable[tuple[Box, Any]], shape: ShapeLike, mesh: Grid | None = None
) -> DistArray:
    """Wrap each rank's own ``(Box, array)`` pairs, as `x.blocks` gives them, without a copy.

    Collective, but only metadata moves. The boxes of all ranks must tile `shape` exactly.
    """
    grid, blocks = default_mesh() if mesh is None else checked_mesh(mesh), []  # type: ignore[var-annotated]
    if _cannot_ask(grid):
        raise NoValuesError("only the other ranks know their boxes; use Layout.from_boxes")

    def describe() -> tuple[list[tuple[Box, _BlockInfo]], Shape]:
        own = sorted((_checked_pair(grid, *pair) for pair in pairs), key=lambda p: p[0].offset)
        return [(box, _checked_fit(box, _described(b, blocks))) for box, b in own], as_shape(shape)

    answers, shapes = zip(*_ask_members(grid, describe), strict=True)
    if len(set(shapes)) > 1:
        raise ValueError(f"the ranks disagree on the shape: {sorted(set(shapes))}")
    box_tiling = box_tiling_of_boxes(grid, (box for own in answers for box, _ in own), shapes[0])
    return _wrapped(
        blocks, box_tiling, [(r, info) for r, own in enumerate(answers) for _, info in own]
    )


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
    blocks: Sequence[Block], geometry: Tiling | BoxTiling, held: Sequence[tuple[int, _BlockInfo]]
) -> DistArray:
    dtype, device = _common_dtype(held), _common_device(held, geometry.grid)
    device.check_dtype(dtype)
    check_partial(geometry.partial_op, dtype)
    if not blocks:
        share = Share.empty(geometry, dtype, device)
    elif isinstance(geometry, BoxTiling):
        share = BoxShare(blocks, geometry, device, dtype)
    else:
        share = TiledShare(blocks[0], geometry, device)
    access = Access.WRITABLE if all(info.writable for _, info in held) else Access.READ_ONLY
    forms = [(info.shape, info.strides) for _, info in held]
    return DistArray(share, common_strides(forms, geometry.shape, dtype.itemsize), access)


def _common_device(held: Sequence[tuple[int, _BlockInfo]], mesh: Grid) -> Device:
    gpus = {info.gpu for _, info in held}
    if gpus == {None}:
        return open_device(mesh, "cpu")
    if all(info.on_own_gpu for _, info in held):
        for own in {info.gpu for rank, info in held if rank == mesh.rank}:
            adopt_gpu(own or 0)
        return open_device(mesh, "cuda")
    if len(gpus) == 1:
        return open_device(mesh, f"cuda:{gpus.pop()}")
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
