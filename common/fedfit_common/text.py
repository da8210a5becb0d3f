"""Text for terminals."""

from collections.abc import Sequence

from fedfit_common.files import printable


def aligned(rows: Sequence[Sequence[str]], left: int = 99) -> list[str]:
    """A table whose first `left` columns are flush left. A cell never spans lines or moves the cursor."""
    cells = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(cell.ljust(widths[i]) if i < left else cell.rjust(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in cells
    ]


def size_in_words(count: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} GB"
