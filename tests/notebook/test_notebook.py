"""Execute the example notebook headless, with real MPI engines."""

import os
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from ..jobs.launch import ROOT


def serial_mean(notebook):
    cell = next(cell.source for cell in notebook.cells if "mgrid" in cell.source)
    lines = cell.replace("mpiarray", "numpy").splitlines()[1:-1]
    exec("\n".join(lines), namespace := {})
    return np.round(namespace["u"].mean(), 4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_the_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    NotebookClient(notebook, timeout=120).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [item for output in outputs for item in output.get("data", {}).items()]
    text = "".join(content for kind, content in shown if kind == "text/plain")
    assert text.count("\n ...\n") == 1  # the rows that `show` leaves out
    assert sum("<svg" in content for kind, content in shown if kind == "text/html") == 1
    assert str(outputs).count("index 512 is out of bounds") >= 2
    assert text.count(f"mean temperature: {serial_mean(notebook)}\n") == 1  # after the error
    assert "image/png" in dict(shown)
