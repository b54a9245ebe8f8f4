"""Contains nbdoctor's own failures, so that none of them breaks a cell or hides another finding."""

from collections.abc import Iterator
from contextlib import contextmanager


def describe(part: str, error: Exception) -> str:
    return (
        f"nbdoctor's {part} failed ({type(error).__name__}). "
        "Please report it to the maintainers, with the output of `nbdoctor report`."
    )


@contextmanager
def contained(part: str, notes: list[str]) -> Iterator[None]:
    """Turn an exception in the block into one line in `notes`."""
    try:
        yield
    except Exception as error:
        if (note := describe(part, error)) not in notes:
            notes.append(note)
