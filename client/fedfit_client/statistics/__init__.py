"""One module for each field of the Statistic message. Each has `compute(workspace, request, wanted)`."""

from collections.abc import Collection
from importlib import import_module

from fedfit_client.statistics.workspace import Workspace
from fedfit_common.errors import BadInput
from fedfit_common.wire.arrays import Quantities
from fedfit_common.wire.v1.statistics_pb2 import Statistic


def compute(workspace: Workspace, statistic: Statistic, wanted: Collection[str]) -> Quantities:
    kind = statistic.WhichOneof("kind")  # a field of this site's own schema, never text from the wire
    if kind is None:
        raise BadInput("This site does not know the statistic asked for. Upgrade fedfit at the site.")
    workspace.scale = statistic.scale
    quantities: Quantities = import_module(f"{__name__}.{kind}").compute(workspace, getattr(statistic, kind), wanted)
    return quantities
