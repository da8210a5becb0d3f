"""Pages that need no other file, and run no script. Jinja escapes all text."""

from functools import cache
from typing import Any

lazy import jinja2
lazy from markupsafe import Markup, escape

from fedfit_common.files import printable


def render(package: str, template: str, **values: object) -> str:
    """From the package's folder `templates`."""
    return str(_environment(package).get_template(template).render(values))


@cache
def _environment(package: str) -> Any:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("fedfit_common")])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    # Dollar signs are set apart, or a notebook would read the text between two as mathematics.
    environment.filters["text"] = lambda text: escape(printable(text)).replace("$", Markup("<span>$</span>"))
    return environment
