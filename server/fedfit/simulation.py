"""A Federation in memory, over the sites' own statistics, for simulations on made-up rows. It has no gate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from fedfit.analysis import Options, build_analysis
from fedfit.coordinator.agreement import agree
from fedfit.methods.dispatch import estimate_of
from fedfit.methods.federation import TooFar
from fedfit.methods.pairing import check_analysis
from fedfit.methods.setup import set_up
from fedfit.results.fit import Fit
from fedfit.results.original_scale import to_result
from fedfit_client import statistics
from fedfit_client.served import ServedTable
from fedfit_client.statistics import workspace
from fedfit_client.tables import frame_table
from fedfit_common.errors import BadInput, FedfitError
from fedfit_common.maths.basis import Basis
from fedfit_common.wire.arrays import Quantities, Shape, flatten, layout_of, unflatten
from fedfit_common.wire.v1.result_pb2 import Result
from fedfit_common.wire.v1.rounds_pb2 import ColumnType, Opened
from fedfit_common.wire.v1.statistics_pb2 import Statistic


class Simulation:
    """Sets a model up once, then fits it by any number of methods. `matrices` plays the sites' policy."""

    def __init__(
        self, frames: Mapping[str, object], formula: str, *, matrices: bool = True, **options: Unpack[Options]
    ) -> None:
        self._formula, self._options = formula, options
        analysis = build_analysis(formula, **options)
        tables = {
            site: ServedTable("default", site, frame_table(frame), None) for site, frame in sorted(frames.items())
        }
        opened = {}
        for site, table in tables.items():
            model = table.model(analysis.model, dot := table.dot(analysis.model))
            variables = table.cohort(model).variables()
            columns = [ColumnType(name=name, type=table.table.kind(name)) for name in model.reads]
            opened[site] = Opened(
                dot=dot, columns=columns, has_rows=True, variables=[variables[i] for i in model.shared_order]
            )
        model, design = agree(analysis.model, opened)
        built = {site: table.matrix(table.cohort(model), design) for site, table in tables.items()}
        self._workspaces = {
            site: workspace.Workspace(*each, Basis.raw(len(each[0].columns))) for site, each in built.items()
        }
        self.sites: Sequence[str] = list(tables)
        self.matrices, self.rounds = matrices, 1
        self.lead = analysis.lead or max(built, key=lambda site: built[site][0].cohort.rows)
        self._problem = set_up(self, analysis, model, design)
        self.set_up_rounds = self.rounds

    def fit(self, **options: Unpack[Options]) -> Fit:
        """The options may change the method, but not the model."""
        analysis = build_analysis(self._formula, **(self._options | options))
        if check_analysis(analysis).matrices and not self.matrices:
            raise BadInput(f"{analysis.method} needs matrices.")
        self.rounds = self.set_up_rounds
        for each in self._workspaces.values():
            each.state.clear()
        problem = replace(self._problem, analysis=analysis)
        try:
            result = to_result(problem, estimate_of(self, problem), len(self.sites))
        except TooFar as far:
            raise far.as_error() from None
        result.MergeFrom(Result(analysis=analysis, sites=self.sites, rounds=self.rounds))
        return Fit(result)

    def rebase(self, basis: Basis, moderate: bool) -> None:
        for each in self._workspaces.values():
            each.basis = basis

    def sum(self, statistic: Statistic, shapes: Mapping[str, Shape]) -> Quantities:
        replies = self.each(statistic, shapes).values()
        return {name: np.sum([each[name] for each in replies], axis=0) for name in shapes}

    def each(self, statistic: Statistic, shapes: Mapping[str, Shape]) -> dict[str, Quantities]:
        self.rounds += 1
        return {site: self._compute(site, statistic, shapes) for site in self.sites}

    def ask(self, site: str, statistic: Statistic, shapes: Mapping[str, Shape]) -> Quantities:
        self.rounds += 1
        return self._compute(site, statistic, shapes)

    def _compute(self, site: str, statistic: Statistic, shapes: Mapping[str, Shape]) -> Quantities:
        layout = layout_of(shapes)
        try:
            return unflatten(flatten(statistics.compute(self._workspaces[site], statistic, shapes), layout), layout)
        except workspace.TooFar as far:
            raise TooFar(site, null_model=far.null_model, undefined=far.undefined) from None
        except FedfitError as error:
            raise type(error)(f"At site {site}: {error}") from None
