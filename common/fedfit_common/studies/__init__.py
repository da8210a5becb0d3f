"""Studies as both ends understand them. A site works out what a study may ask from the analyst's signed request."""

from fedfit_common.studies.kinds import in_words, kind_of, needs_of, roster_of
from fedfit_common.studies.needs import Allowance, Kind, Needs, Spending
from fedfit_common.studies.rows import model_of

__all__ = ["Allowance", "Kind", "Needs", "Spending", "in_words", "kind_of", "model_of", "needs_of", "roster_of"]
