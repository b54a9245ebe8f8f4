"""Goes through the notebooks that the project ships."""

import nbformat

from tests.rig.machines import ROOT


def cells_of(name):
    notebook = nbformat.read(ROOT / "notebooks" / name, 4)
    nbformat.validate(notebook)
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def follow(kernel, name):
    """Go through a notebook as its reader does, running each fix. Returns the causes of its errors."""
    causes = []
    for cell in cells_of(name):
        outcome = kernel.run(cell.source)
        assert bool(outcome.of("error")) == ("raises-exception" in cell.metadata.get("tags", ())), outcome.text
        if outcome.failed:
            causes.append(outcome.ids[0])
            kernel.ok(outcome.fix["code"])
    return causes
