"""A table's own column `site`, which the factor of the sites' names must not silently replace."""

from enum import Enum, auto

from fedfit_client.tables import Table
from fedfit_common.columns import SITE
from fedfit_common.errors import BadInput
from fedfit_common.formula.factors import as_labels
from fedfit_common.model import OWN_SITE, Model, has_dot, mentions


class OwnSite(Enum):
    # Or it holds nothing but the site's name.
    ABSENT = auto()
    ONE_VALUE = auto()
    VARIED = auto()


def own_site(table: Table, header: str, site: str) -> OwnSite:
    values: set[str] = set()
    for part in table.parts:
        try:
            values.update(level.casefold() for level in as_labels(part.read([header])[header]).levels)
        except BadInput:
            return OwnSite.VARIED
        if len(values) > 1:
            return OwnSite.VARIED
    return OwnSite.ONE_VALUE if values - {site.casefold()} else OwnSite.ABSENT


def check_site_is_clear(model: Model, own: OwnSite) -> None:
    """A column with one value makes the same strata as the site's name, so only one that varies is in their way."""
    if own is OwnSite.ABSENT or OWN_SITE in model.names:
        return
    is_stratum = model.terms.response_form == "Surv"
    if SITE in model.names or (own is OwnSite.VARIED and is_stratum):
        raise BadInput(
            "The table has a column `site` of its own, but in a study `site` is the name of the site. Write "
            f"`{OWN_SITE}` for the column. For the site's name alone, have the column renamed or not served."
        )
    if own is OwnSite.VARIED and has_dot(model.message) and not mentions(model.message, SITE):
        raise BadInput(
            f"The table has a column `site` of its own, which `.` leaves out. Write `. + {OWN_SITE}` to use it, "
            "or `. - site` not to."
        )
