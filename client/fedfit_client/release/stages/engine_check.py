"""What a site cannot compute when its rows are on a Dask cluster."""

from fedfit_client.served import ServedTable
from fedfit_common.errors import BadInput
from fedfit_common.maths.family import Capability, Family
from fedfit_common.studies import Needs


def check_engine(served: ServedTable, needs: Needs, family: Family) -> None:
    """A cluster only sums over blocks. It keeps no number for each row, and never gathers the rows."""
    if not served.engine.scheduler:
        return
    if Capability.SEPARATE_ROWS not in family.offers:
        raise BadInput(
            f"The site runs on a Dask cluster, which cannot fit the {family.name} family. Ask for the threads engine."
        )
    if "mixed_deviance" in needs.summed and not family.quadratic:
        raise BadInput(
            "The site runs on a Dask cluster, which fits only linear mixed models. Ask for the threads engine."
        )
    if needs.summed.keys() & {"dual_ascent", "block_split", "quantile_split"}:
        raise BadInput("The site runs on a Dask cluster, where this method cannot run. Use --method newton.")
