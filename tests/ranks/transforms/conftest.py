import pytest

from mpiarray._src.automatic import gathering


@pytest.fixture
def notes(capfd, monkeypatch):
    """Gives what the package has told the user since the test began."""
    monkeypatch.setattr(gathering, "_noted", set())
    return lambda: capfd.readouterr().err
