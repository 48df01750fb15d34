"""The status of a verdict, and the failure of one file in a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

Status = Literal["known", "unknown", "no_signal", "inconclusive"]
Item = TypeVar("Item")
Result = TypeVar("Result")

INPUT_ERRORS = ValueError, OSError, ImportError, MemoryError  # any other error is a bug


@dataclass(frozen=True)
class Failure:
    """The result for a file of a batch that could not be processed.

    Attributes
    ----------
    path : str or None
        The file, or None for a recording that has no path.
    error : str
        The cause, on one line.
    status : {"error"}
        Distinguishes a failure from a verdict.
    """

    path: str | None
    error: str
    status: Literal["error"] = "error"

    def to_dict(self) -> dict[str, Any]:
        """Return the failure as JSON-serializable values.

        Returns
        -------
        dict
            The keys "path", "status", "label" (always None) and "error".
        """
        return {"path": self.path, "status": self.status, "label": None, "error": self.error}


def call_or_fail(function: Callable[[Item], Result], item: Item) -> Result | Failure:
    """Return `function(item)`, or a Failure if it raises one of `INPUT_ERRORS`."""
    try:
        return function(item)
    except INPUT_ERRORS as error:
        path = str(item) if isinstance(item, str | Path) else getattr(item, "path", None)
        return Failure(path, format_error(error))


def format_error(error: BaseException) -> str:
    """Format one of `INPUT_ERRORS` as a line that names the file and the cause."""
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    return " ".join(str(error).splitlines()) or type(error).__name__
