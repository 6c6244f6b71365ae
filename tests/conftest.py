import pytest

pytest.register_assert_rewrite("tests.oracle")
pytest_plugins = ["tests.lockstep"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in ("ranks", "large"):
            item.add_marker(pytest.mark.mpi)
