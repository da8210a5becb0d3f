"""The families that a study can name, and the one check that a family suits what is asked of it."""

from collections.abc import Callable

from fedfit_common.errors import BadInput
from fedfit_common.formula import suggest
from fedfit_common.maths.families.binomial import Binomial
from fedfit_common.maths.families.conditional_logistic import ConditionalLogistic
from fedfit_common.maths.families.cox import Cox
from fedfit_common.maths.families.huber import Huber
from fedfit_common.maths.families.multinomial import Multinomial
from fedfit_common.maths.families.negative_binomial import NegativeBinomial
from fedfit_common.maths.families.ordinal import Ordinal
from fedfit_common.maths.families.power_variance import Gamma, Gaussian, Poisson
from fedfit_common.maths.families.quantile import Quantile
from fedfit_common.maths.families.quasi_binomial import QuasiBinomial
from fedfit_common.maths.families.quasi_poisson import QuasiPoisson
from fedfit_common.maths.family import Capability, Family
from fedfit_common.wire import Model

FAMILIES: dict[str, Callable[[Model], Family]] = {
    "gaussian": Gaussian,
    "binomial": Binomial,
    "poisson": Poisson,
    "gamma": Gamma,
    "negative-binomial": NegativeBinomial,
    "huber": Huber,
    "cox": Cox,
    "quantile": Quantile,
    "ordinal": Ordinal,
    "multinomial": Multinomial,
    "quasi-poisson": QuasiPoisson,
    "quasi-binomial": QuasiBinomial,
    "conditional-logistic": ConditionalLogistic,
}


def family_for(model: Model) -> Family:
    if model.family not in FAMILIES:
        hint = suggest(model.family, FAMILIES)
        raise BadInput(f"There is no family `{model.family}`.{hint} The families are {', '.join(FAMILIES)}.")
    family = FAMILIES[model.family](model)
    family.name = model.family
    if model.link not in ("", family.link):
        raise BadInput(f"The {model.family} family has only the {family.link} link.")
    return family


def families_that(suit: Callable[[Family], bool]) -> list[str]:
    """With their default options."""
    return [name for name in FAMILIES if suit(family_for(Model(family=name)))]


def require(family: Family, needed: Capability, asker: str) -> None:
    if needed in family.offers:
        return
    if links := [each for each in family.links if needed in family_for(Model(family=family.name, link=each)).offers]:
        raise BadInput(f"With the {family.name} family, {asker} needs --link {' or '.join(links)}.")
    suited = ", ".join(families_that(lambda each: needed in each.offers))
    raise BadInput(f"The {family.name} family does not suit {asker}. Do without that, or use one of {suited}.")
