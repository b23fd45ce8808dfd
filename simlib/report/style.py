"""The look that all figures share. A simulator or method has one colour and marker throughout."""

import zlib
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from simlib.da import METHODS
from simlib.simulators import SIMULATORS

REAL = "#222222"
GUIDE = "#888888"
# Okabe and Ito's colours, then Paul Tol's: both were chosen for colour-blind readers. No set this
# large is safe on its own, so markers and line styles tell the series apart too.
PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288",
    "#999933", "#882255", "#44AA99", "#AA4499", "#117733", "#777777",
)  # fmt: skip
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "h", "d", "*")
_USER_COLOURS = ("#000000", "#663300", "#444444")
_USER_MARKERS = ("*", "x", "+", "1", "2", "3", "4")

# Process-wide, since text and ticks read these when they are drawn. Users' names are never math.
matplotlib.rcParams.update(
    {
        "text.parse_math": False,
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "lines.linewidth": 1.4,
        "lines.markersize": 4.5,
        "savefig.dpi": 150,
        "pdf.fonttype": 42,
    }
)


def look(name: str) -> dict[str, Any]:
    """`color` and `marker` of a simulator or a method. Users' own methods are dark."""
    for names in (list(SIMULATORS), list(METHODS)):
        if name in names:
            return nth_look(names.index(name))
    code = zlib.crc32(name.encode())
    return {
        "color": _USER_COLOURS[code % len(_USER_COLOURS)],
        "marker": _USER_MARKERS[code % len(_USER_MARKERS)],
    }


def nth_look(position: int) -> dict[str, Any]:
    rounds, place = divmod(position, len(PALETTE))
    return {"color": PALETTE[place], "marker": MARKERS[(place + rounds) % len(MARKERS)]}


def panels(rows: int, columns: int, size: tuple[float, float] = (3.0, 2.6), **options: Any) -> Any:
    """A figure and its rows-by-columns array of axes, each about `size` inches."""
    width = max(6.0, size[0] * columns + 0.4)
    figure = Figure(figsize=(width, size[1] * rows + 0.7), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def legend_below(figure: Figure, axes: Iterable[Any]) -> None:
    """One legend for all panels, with each label once."""
    handles: dict[str, Any] = {}
    for axis in axes:
        handles |= {
            label: handle for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
        }
    widest = max(map(len, handles), default=0)
    columns = max(1, int(figure.get_figwidth() / (0.7 + 0.068 * widest)))
    figure.legend(list(handles.values()), list(handles), loc="outside lower center", ncols=columns)
