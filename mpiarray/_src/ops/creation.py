"""Fresh arrays. Each rank builds only its own blocks."""

from collections.abc import Callable

from ..array.distarray import DistArray
from ..array.share import Share
from ..devices import Block
from ..layout.region import Region
from ..primitives.redistribute import write_partial


def fill_blocks(array: DistArray, write: Callable[[Block, Region], None]) -> DistArray:
    """Let `write` fill each of this rank's non-empty boxes, given its region."""

    def fill(share: Share) -> None:
        for region, block in share.boxes():
            write(block, region)

    if array._share.tiling.partial_op:
        write_partial(array._share, fill)
    else:
        fill(array._share)
    return array


def fill_in_chunks(array: DistArray, write: Callable[[Block, Region], None]) -> DistArray:
    """`fill_blocks` in parts, which keeps the temporaries of `write` small."""

    def write_block(block: Block, region: Region) -> None:
        for key in array._share.device.chunks(block.shape):
            rows = range(*region[0])[key]
            write(block[key], ((rows.start, rows.stop), *region[1:]))

    return fill_blocks(array, write_block)
