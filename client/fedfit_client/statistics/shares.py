"""Powers of this site's share of the pooled information about each coefficient."""

from collections.abc import Collection

from fedfit_client.statistics.workspace import Computed, Workspace
from fedfit_common.wire.arrays import decode
from fedfit_common.wire.v1.statistics_pb2 import Shares


def compute(workspace: Workspace, request: Shares, wanted: Collection[str]) -> Computed:
    sizes = workspace.sizes
    at = workspace.totals(decode(request.coefficients, (sizes.p,)), ["loss", "information"])
    V = decode(request.directions, (len(sizes.layout.parameters), sizes.p))
    h = (V @ at["information"] * V).sum(axis=1)
    return Computed({"squares": h**2, "fourth_powers": h**4}, [at["loss"]])
