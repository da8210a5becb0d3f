"""The row sets behind one study, beside the earlier ones in the ledger."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import numpy as np

from fedfit_client.design.cohort import Bits, Cohort, number_behind
from fedfit_client.release.evidence import Term, whole_model
from fedfit_client.release.identities import Identities
from fedfit_client.release.ledger import Ledger, Use
from fedfit_client.release.row_sets import Overlaps
from fedfit_common.formula import Expr, cut_points, declared_levels, names_in, render
from fedfit_common.model import SITE, Model
from fedfit_common.spelling import name_key
from fedfit_common.wire.v1.analysis_pb2 import VARIABLE_KIND_MANY_VALUED, Design

NO_ROWS = np.zeros(0, np.uint8)


class StudySets:
    """The rows used, those beyond each cut point, and each fold. A site without `identities` keeps no row sets."""

    def __init__(self, ledger: Ledger, source: str, cohort: Cohort, identities: Identities | None) -> None:
        self._ledger, self._source, self._model = ledger, source, cohort.model
        self._sets = [identities.translate(bits) for bits in cohort.row_sets] if identities else []
        subset = cohort.model.subset
        self._labels = [render(subset) if subset else "the rows used", *map(render, cohort.model.cuts)]
        self._labels += [f"the fold {fold + 1} of {cohort.model.folds}" for fold in range(cohort.model.folds)]

    def earlier(self) -> dict[str, Bits]:
        return self._ledger.row_sets(self._source, "pooled") if self._sets else {}

    def names(self, roster: Mapping[str, str]) -> list[str]:
        """Made of all that chooses the rows, so that every site gives the same name to its part of a set."""
        model = self._model
        filters = sorted(render(each) for each in model.expressions if _can_drop_rows(model, each))
        required = sorted({name_key(name) for name in model.required} - {SITE})
        base = json.dumps([sorted(roster.items()), required, filters, self._labels[0], model.dictionary_key])
        return [_short_hash(f"{base} {cut}".encode()) for cut in ["", *self._labels[1:]]]

    def overlaps(self, names: Sequence[str] | None = None) -> Overlaps:
        """With the earlier sets of these names, or with all that the ledger holds."""
        earlier = self.earlier()
        old = [earlier.get(name, NO_ROWS) for name in (earlier if names is None else names)]
        if not self._sets:  # its counts must still have the shape of the other sites'
            return Overlaps.of([*old, *[NO_ROWS] * len(self._labels)])
        return Overlaps.of([*old, *self._sets], self._labels)

    def earlier_uses(self, names: Sequence[str] | None = None, kind: str = "use") -> list[tuple[Bits, Use]]:
        """The earlier sets of these names, or all that have a use, each with the columns that it was released with."""
        earlier = self.earlier()
        uses = self._ledger.uses(self._source, kind) if earlier else {}
        chosen = uses if names is None else names
        return [(earlier[name], uses.get(name, Use())) if name in earlier else (NO_ROWS, Use()) for name in chosen]

    def uses(
        self, roster: Mapping[str, str], visible: bool, cohort: Cohort, design: Design
    ) -> dict[str, dict[str, Use]]:
        """The rows used go with all the model's columns, and the rows beyond a cut point with those that chose them."""
        model = cohort.model
        discrete = [
            number_behind(variable)
            for variable, agreed in zip(model.variables, design.variables, strict=True)
            if agreed.values or agreed.kind != VARIABLE_KIND_MANY_VALUED
        ]
        factors = [each for each in discrete if not cut_points(each)]
        subset = [model.subset] if model.subset else []
        uses = [Use(whole_model(model).columns, Term.of(factors).columns)]
        uses += [Use(Term.of([cut, *subset]).columns) for cut in self._model.cuts]
        named = dict(zip(self.names(roster), uses, strict=False)) if self._sets else {}
        return {"use": named, "shown use": named if visible or crosses_site(model) else {}}

    def shown_overlaps(self, visible: bool) -> Overlaps:
        """Among the sets whose sums at this site alone are visible, now or earlier."""
        shown = self._shown(visible)
        sets = [*self._ledger.row_sets(self._source, "shown").values(), *shown] if shown else []
        if len({bits.tobytes() for bits in sets}) < 2:  # one set is no difference, and the other rules judge it
            return Overlaps.of([])
        return Overlaps.of(sets, self._labels[: len(shown)])

    def entries(self, roster: Mapping[str, str], visible: bool) -> dict[str, dict[str, Bits]]:
        return {
            "pooled": dict(zip(self.names(roster), self._sets, strict=False)),
            "shown": {_short_hash(bits.tobytes()): bits for bits in self._shown(visible)},
        }

    def _shown(self, visible: bool) -> list[Bits]:
        if visible or crosses_site(self._model):
            return self._sets
        return self._sets[:1] if any(SITE in names_in(each) for each in self._model.expressions) else []


def crosses_site(model: Model) -> bool:
    if SITE not in model.required:
        return False
    terms = [[model.variables[index] for index in term] for term in model.terms.terms]
    groups = [*terms, *([each] for each in model.expressions)]
    named = ({name for each in group for name in names_in(each)} for group in groups)
    return any(SITE in names and len(names) > 1 for names in named)


def _can_drop_rows(model: Model, expression: Expr) -> bool:
    if expression == model.weights or (model.terms.response_form == "cbind" and expression in model.terms.response):
        return True
    return declared_levels(expression) is not None


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
