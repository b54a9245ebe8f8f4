"""Takes the README's screenshot in JupyterLab, on the simulated GPU: `python -m docs.screenshots`."""

import tempfile
from pathlib import Path

from tests.rig import browser

SET_UP = """%load_ext nbdoctor
%xmode Minimal
import torch
from torch import nn
from torch.nn.functional import cross_entropy
device = torch.device("cuda")
detector = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten(), nn.Linear(144, 5)).to(device)
loader = [(torch.randn(4, 3, 8, 8), torch.randint(5, (4,)))]"""
FAILING = """for imgs, labels in loader:
    imgs.to(device)
    loss = cross_entropy(detector(imgs), labels)
    loss.backward()"""

with tempfile.TemporaryDirectory() as folder, browser.server(Path(folder)) as server, browser.chromium() as chromium:
    page = chromium.new_page(viewport={"width": 1250, "height": 1300}, device_scale_factor=1.5)
    notebook = server.open(page, "lab", [SET_UP, FAILING])
    notebook.run(0)
    notebook.run(1)
    page.get_by_role("button", name="Re-check").wait_for()
    notebook.select(0)
    page.locator(".jp-CodeCell").nth(1).screenshot(path=Path(__file__).with_name("card.png"))
