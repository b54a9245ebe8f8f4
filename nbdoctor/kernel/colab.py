"""Colab's second way to offer a cell, for when its `addCell` is gone: a scratch cell, which the user confirms."""

import sys
from typing import Any

CALLBACK = "nbdoctor.scratch_cell"  # render/card.js calls it


def offer_scratch_cells(shell: Any) -> None:
    output, messages = sys.modules.get("google.colab.output"), sys.modules.get("google.colab._message")
    if output and messages:
        # Colab's own `create_scratch_cell` sends the same request, but waits for ever for a reply.
        def scratch_cell(code: str) -> None:
            request = {"content": code, "openInBottomPane": False}
            messages.send_request("add_scratch_cell", request, parent=shell.parent_header, expect_reply=False)

        output.register_callback(CALLBACK, scratch_cell)
