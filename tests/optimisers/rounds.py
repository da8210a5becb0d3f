"""Prints the tables of docs/optimisers.md. Run it as `python -m tests.optimisers.rounds`."""

import numpy as np

from fedfit.simulation import Simulation
from fedfit_common.errors import FedfitError
from tests.optimisers.answers import formula, linear_programme, sparse_sites
from tests.tables_for_fits import estimates, open_policy, unlike_sites

DESIGNS = {"unlike": unlike_sites(1, (3000, 1500, 900), 20), "alike": sparse_sites(8000, 100, 8)}


def report(design, family, matrices=True, answer=None, **options):
    sites = DESIGNS[design]
    try:
        fit = Simulation(sites, formula(sites, family), family=family, policy=open_policy(matrices), **options).fit()
        found = fit.to_dict()["rounds"], "" if answer is None else f"{np.abs(estimates(fit) - answer).max():.1g}"
    except FedfitError as error:
        found = (error,)
    print(design, family, "matrices" if matrices else "vectors", *options.values(), "->", *found, flush=True)


if __name__ == "__main__":
    for design in DESIGNS:
        for family in ("gaussian", "binomial"):
            for method in ("newton", "csl", "hydra", "cocoa", "block-admm"):
                report(design, family, method == "newton", method=method, penalty="elastic-net", lambda_=0.02)
            report(design, family, method="vote", penalty="lasso")
            for method in ("newton", "csl"):
                report(design, family, method == "newton", method=method, penalty="lasso", lambda_="cv")
    for lam in (0, 0.03):
        options = {"answer": linear_programme(DESIGNS["unlike"], 0.3, lam), "tau": 0.3}
        options |= {"penalty": "lasso", "lambda_": lam} if lam else {}
        for method in ("newton", "csl", "admm"):
            report("unlike", "quantile", method=method, **options)
        report("unlike", "quantile", False, method="admm", **options)
        report("unlike", "quantile", method="admm", published=True, **options)
