"""Pages that need no other file, and run no script. All text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

from fedfit_common.files import printable

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f23; max-width: 58rem; margin: 2rem auto; padding: 0 1rem }
h2 { border-top: 2px solid; margin-top: 2.5rem; padding-top: .6rem }
h3 { margin-bottom: .3rem }
p, li { overflow-wrap: anywhere }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: 1rem 0 }
td { font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: right; white-space: pre; border-bottom: 1px solid #dde1e5 }
thead th { border-bottom-color: #1b1f23; vertical-align: bottom }
tbody th { font-weight: normal }
tr > :first-child { text-align: left; padding-left: 0 }
table.prose th, table.prose td { text-align: left; white-space: normal; vertical-align: top }
table.prose tbody th { white-space: nowrap }
img { max-width: 100% }
@media print { table, img { break-inside: avoid } h2, h3 { break-after: avoid } }
"""


def html_page(title: str, body: Iterable[str]) -> str:
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
            f"<title>{escape(printable(title))}</title><style>{STYLE}</style></head><body>",
            *body,
            "</body></html>\n",
        ]
    )


def html_list(items: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{html_text(each)}</li>' for each in items)}</ul>"


def html_text(text: str) -> str:
    """Dollar signs are set apart, or a notebook would read the text between two as mathematics."""
    return escape(printable(text)).replace("$", "<span>$</span>")


def html_lines(lines: Iterable[str]) -> str:
    return f"<p>{'<br>'.join(map(html_text, lines))}</p>"


def html_table(cells: Sequence[Sequence[str]], *, prose: bool = False) -> str:
    """With `prose`, cells are flush left and wrap."""
    header = "".join(f'<th scope="col">{html_text(each)}</th>' for each in cells[0])
    rows = (
        f'<tr><th scope="row">{html_text(name)}</th>{"".join(f"<td>{html_text(each)}</td>" for each in rest)}</tr>\n'
        for name, *rest in cells[1:]
    )
    opening = '<table class="prose">' if prose else "<table>"
    return f"{opening}<thead><tr>{header}</tr></thead><tbody>\n{''.join(rows)}</tbody></table>"
