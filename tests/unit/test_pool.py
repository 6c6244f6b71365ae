import numpy as np

from mpiarray._src.devices.pool import MAX_IDLE_BUFFERS, Pool


def address(array):
    return array.__array_interface__["data"][0]


def test_memory_returns_with_its_last_view():
    pool = Pool(10_000)
    block = pool.take(1024)
    first, view = address(block), memoryview(block.view(np.float64).reshape(8, 16)[2:])
    del block
    assert pool.idle_bytes == 0
    del view
    assert pool.idle_bytes == 1024
    assert address(pool.take(1000)) == first


def test_a_much_larger_buffer_is_not_used():
    pool = Pool(10_000)
    [pool.take(4096), pool.take(5120)]
    pool._shrink_to(0)
    pool.take(4096)
    block = pool.take(1024)
    assert (block.size, pool.idle_bytes) == (1024, 4096)


def test_the_pool_is_bounded():
    pool = Pool(3000)
    [pool.take(1024) for _ in range(5)]
    assert pool.idle_bytes == 2048
    pool.take(3001)
    assert pool.idle_bytes == 2048
    [pool.take(8) for _ in range(100)]
    assert pool.idle_bytes == 8 * MAX_IDLE_BUFFERS


def test_growing_sizes_do_not_pile_up():
    pool = Pool(10**6)
    for size in (1024, 1536, 2048, 3072, 4096):
        block = pool.take(size)
        assert pool.idle_bytes == 0
        del block
    pool.make_room(100)
    assert pool.idle_bytes == 0


def test_buffers_start_on_different_cache_lines_of_their_pages():
    pool = Pool(0)
    blocks = [pool.take(4096) for _ in range(64)]
    assert sorted(address(block) % 4096 for block in blocks) == list(range(0, 4096, 64))
