"""Everything that a site can be asked to compute. Each statistic is declared where it is computed."""

from collections.abc import Iterable

from fedfit_common.errors import BadInput
from fedfit_common.statistics import (  # noqa: F401
    adaptive,
    bootstrap,
    description,
    first_sums,
    firth,
    gee,
    lead,
    median_search,
    mixed,
    one_shot,
    own_lasso,
    pooled,
    splitting,
    validation,
)
from fedfit_common.statistics.declaration import STATISTICS, Outputs, Sizes
from fedfit_common.wire import Quantity, Statistic


def name_of(statistic: Statistic) -> str:
    name = str(statistic.WhichOneof("kind"))
    if name not in STATISTICS:
        raise BadInput("This site does not know the statistic asked for. Upgrade fedfit at the site.")
    return name


def outputs_of(statistic: Statistic, wanted: Iterable[str], sizes: Sizes) -> Outputs:
    name = name_of(statistic)
    offered = STATISTICS[name].outputs(getattr(statistic, name), sizes)
    try:
        return {each: offered[each] for each in wanted}
    except KeyError as error:
        raise BadInput(f"The statistic `{name}` has no `{error.args[0]}`. Check fedfit's versions.") from None


def quantities_of(outputs: Outputs) -> list[Quantity]:
    return [Quantity(name=name, shape=each.shape, symmetric=each.is_matrix) for name, each in outputs.items()]
