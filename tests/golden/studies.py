"""A dozen studies, and the requests that each makes. `python -m tests.golden.studies` records them again."""

import json
import tempfile
from pathlib import Path

import fedfit
from fedfit_common.rounds import RINGS, request_name
from fedfit_common.trust.audit import read_entries
from fedfit_common.wire import Request

RECORD = Path(__file__).with_name("requests.json")
SITES = Path(__file__).parents[2] / "examples" / "sites"
DIED, COST = "died ~ age + sex + stage", "log(cost) ~ age + sex + stage"
STUDIES = {
    "linear": (COST, {}),
    "logistic": (DIED, {"family": "binomial"}),
    "robust poisson": ("visits ~ age + site + offset(log(years))", {"family": "poisson", "se": "robust"}),
    "negative binomial": ("visits ~ age + sex", {"family": "negative-binomial"}),
    "cox": ("Surv(years, died) ~ age + sex + strata(site)", {"family": "cox"}),
    "huber": (COST, {"family": "huber"}),
    "lasso": (DIED, {"family": "binomial", "penalty": "lasso", "lambda_": 0.01}),
    "one-step": (DIED, {"family": "binomial", "method": "one-step"}),
    "aee": (DIED, {"family": "binomial", "method": "aee"}),
    "admm": (DIED, {"family": "binomial", "method": "admm", "rounds": 4}),
    "csl": (DIED, {"family": "binomial", "method": "csl", "rounds": 3}),
    "de-biased": (COST, {"debias": True, "lambda_": 0.01}),
}


def observed(name):
    formula, options = STUDIES[name]
    with tempfile.TemporaryDirectory() as home:
        with fedfit.rehearse(SITES, home=home) as sites:
            fit = sites.fit(formula, **options)
        entries = read_entries(Path(home) / "sites" / "north" / "audit")
        requests = [Request.FromString(each.payload("request")) for each in entries if each.has_payload("request")]
    return {"requests": [in_words(each) for each in requests], "estimates": fit.estimates.tolist()}


def in_words(request):
    if not request.HasField("compute"):
        return request_name(request)
    quantities = " ".join(f"{each.name}{list(each.shape)}" for each in request.compute.quantities)
    return f"{request_name(request)}, {'masked' if request.compute.encoding in RINGS else 'plain'}: {quantities}"


if __name__ == "__main__":
    RECORD.write_text(json.dumps({name: observed(name) for name in STUDIES}, indent=1) + "\n")
