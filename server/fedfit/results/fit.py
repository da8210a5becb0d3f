"""A fit as its reader sees it."""

from typing import Any

lazy from matplotlib.figure import Figure

from fedfit.results import random_effects, summary
from fedfit.results.estimates import Estimates, json_array
from fedfit.results.fit_plots import fit_plot
from fedfit.results.predictions import Predictions
from fedfit.results.provenance import dropped_rows, provenance
from fedfit.results.tabular import Cells, Record, Tabular, json_record, json_value
lazy from fedfit.results.predicting import predict

FIGURES = ("deviance", "null_deviance", "log_likelihood", "aic", "dispersion")


class Fit(Estimates, Tabular):
    section, caption = "fit", "The estimates"

    def plot(self) -> Figure:
        """The path and cross-validation curve if there are any, otherwise the estimates with their intervals."""
        return fit_plot(self)

    def predict(self, data: object, site: str | None = None) -> Predictions:
        """For each row of a table's file or a frame. `site` stands in for a column of that name."""
        return predict(self, data, site)

    @property
    def random(self) -> list[random_effects.RandomEffect]:
        """Each random effect's group, term and standard deviation."""
        return random_effects.effects(self)

    @property
    def singular(self) -> bool:
        return self.result.random.singular

    def records(self) -> list[Record]:
        names = self.fields
        return [{name: getattr(each, name) for name in names} for each in self.coefficients]

    def heading(self) -> list[str]:
        return summary.heading(self)

    def tables(self) -> list[Cells]:
        tables = [summary.table(self)] if self.coefficients else []
        return [*tables, random_effects.table(self)] if self.random else tables

    def remarks(self) -> list[str]:
        return summary.remarks(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        result, analysis = self.result, self.result.analysis
        document = provenance(result) | {
            "family": self.family.name,
            "link": self.family.link,
            "method": analysis.method,
        }
        document |= {"outcome_level": self.outcome_level, "references": self.references}
        if self.layout.levels:
            document["outcome_levels"] = list(self.layout.levels)
        if analysis.dry_run:
            return document | {"dry_run": True, "accepted": True, "terms": list(self.terms)}
        document |= {
            "converged": self.converged,
            "approximate": result.approximate,
            "published": analysis.published,
            "method_rounds": len(self.trace),
            "lead": result.lead or None,
            "n": self.n,
            "n_dropped": dropped_rows(result),
            "se": result.se or None,
            "level": analysis.level,
            "coefficients": [json_record(each) for each in self.records()],
            "aliased": self.aliased,
            "covariance": None if self.covariance is None else json_array(self.covariance),
            "notes": list(result.notes),
        }
        if analysis.HasField("penalty"):
            document |= {
                "debiased": analysis.debias,
                "penalty": analysis.penalty.kind,
                "alpha": analysis.penalty.alpha,
                "path": self.path,
            }
        if analysis.simultaneous:
            document |= {"simultaneous": analysis.simultaneous, "selected": self.selected}
        if self.random:
            document |= random_effects.as_json(self)
        if analysis.model.cluster:
            document["cluster"] = analysis.model.cluster
        if self.explicit_terms:
            document["explicit_terms"] = self.explicit_terms
        if analysis.firth:
            document["firth"] = True
        document |= self.family.options
        return document | dict.fromkeys(FIGURES) | {name: json_value(value) for name, value in self.figures.items()}
