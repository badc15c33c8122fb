"""Read spectra from spectrad, send it samples, and open its files."""

from .connection import Refused
from .files import ResultFile, load, load_events
from .messages import Axis, Description, End, Event, Gap, Result
from .reader import Reader, read
from .sender import Sender

__all__ = [
    "Axis",
    "Description",
    "End",
    "Event",
    "Gap",
    "Reader",
    "Refused",
    "Result",
    "ResultFile",
    "Sender",
    "load",
    "load_events",
    "read",
]
