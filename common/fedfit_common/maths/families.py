"""The families that a study can name."""

from collections.abc import Callable

from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest
from fedfit_common.maths.binomial import Binomial
from fedfit_common.maths.cox import Cox
from fedfit_common.maths.huber import Huber
from fedfit_common.maths.loss import Loss
from fedfit_common.maths.negative_binomial import NegativeBinomial
from fedfit_common.maths.power_variance import Gamma, Gaussian, Poisson, PowerVariance
from fedfit_common.maths.quantile import Quantile
from fedfit_common.wire.v1.analysis_pb2 import Model


def _linked(family: type[Binomial] | type[PowerVariance]) -> Callable[[Model], Loss]:
    def build(model: Model) -> Loss:
        if model.link and model.link not in family.links:
            raise BadInput(f"The {model.family} family has no `{model.link}` link. Use {', '.join(family.links)}.")
        return family(model.link or family.links[0])

    return build


FAMILIES: dict[str, Callable[[Model], Loss]] = {
    "gaussian": _linked(Gaussian),
    "binomial": _linked(Binomial),
    "poisson": _linked(Poisson),
    "gamma": _linked(Gamma),
    "negative-binomial": lambda model: NegativeBinomial(),
    "huber": lambda model: Huber(),
    "cox": lambda model: Cox(model.ties or "efron"),
    "quantile": lambda model: Quantile(model.tau),
}


def loss_for(model: Model) -> Loss:
    if model.family not in FAMILIES:
        hint = suggest(model.family, FAMILIES)
        raise BadInput(f"There is no family `{model.family}`.{hint} The families are {', '.join(FAMILIES)}.")
    loss = FAMILIES[model.family](model)
    if model.link not in ("", loss.link):
        raise BadInput(f"The {model.family} family has only the {loss.link} link.")
    if model.tau and not isinstance(loss, Quantile):
        raise BadInput("--tau is for --family quantile.")
    if model.ties and not isinstance(loss, Cox):
        raise BadInput("--ties is for --family cox.")
    return loss
