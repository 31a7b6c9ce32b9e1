from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))

# The kernel draws its secrets from a seed. Networks that are only evaluated train for a few steps.
PRELUDE = """
import os, random
os.urandom = random.Random(os.environ.get("TEST_SEED", "")).randbytes
import revoca
def briefly(*given, train=revoca.train, **fields):
    return train(*given, **fields | ({"epochs": 0.02} if "repeatable" in fields else {}))
revoca.train = briefly
"""


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_kept_without_outputs_and_runs_to_pictures(path, tmp_path, face_models, monkeypatch):
    monkeypatch.setenv("REVOCA_MODELS", str(face_models))
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(PRELUDE))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert any(
        "image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    )
