"""What all figures share. Matplotlib is an extra, so it is imported only to draw."""

import math
from importlib.util import find_spec
from pathlib import Path

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from fedfit_common.errors import BadInput
from fedfit_common.files import printable

FORMATS = (".png", ".svg", ".pdf")
MOST_ACROSS = 3


def check_destination(path: Path) -> None:
    """Before the study, so that a slip does not waste it."""
    _check_installed()
    if path.suffix.lower() not in FORMATS or not path.parent.is_dir():
        raise BadInput(f"--plot needs a {', '.join(FORMATS)} file in a folder that exists, not {path}.")


def new_figure(panels: int = 1, height: float = 4.2, width: float = 0) -> tuple[Figure, list[Axes]]:
    _check_installed()
    figure = Figure(figsize=(width or (6.4 if panels == 1 else 5.2 * panels), height), layout="constrained", dpi=130)
    across = min(panels, MOST_ACROSS)
    axes = [figure.add_subplot(math.ceil(panels / across), across, index + 1) for index in range(panels)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def literal(text: str) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return printable(text).replace("$", r"\$")


def _check_installed() -> None:
    if not find_spec("matplotlib"):
        raise BadInput("Plots need the `plot` extra. In fedfit's folder: pip install '.[plot]'")
