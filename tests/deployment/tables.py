"""Generated tables, and the pooled fit that a consortium must match."""

import numpy as np
import pandas as pd

NAMES = ("east", "north", "south")
FORMULA = "died ~ age + sex"


def table(name, rows=150):
    random = np.random.default_rng(list(name.encode()))
    age, sex = random.normal(60, 10, rows).round(1), random.choice(["f", "m"], rows)
    risk = 0.04 * (age - 60) + 0.5 * (sex == "m") - 0.3
    return pd.DataFrame(
        {
            "died": random.binomial(1, 1 / (1 + np.exp(-risk))),
            "visits": random.poisson(np.exp(1 + risk / 2)),
            "age": age,
            "sex": sex,
        }
    )


def write_table(folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    table(name).to_csv(path := folder / f"{name}.csv", index=False)
    return path


def assert_pooled(fit, names=NAMES, formula=FORMULA, family="binomial"):
    """`fit` is a result as JSON."""
    import statsmodels.api as sm

    rows = pd.concat([table(name).assign(site=name) for name in names], ignore_index=True)
    pooled = sm.GLM.from_formula(formula, rows, family=getattr(sm.families, family.title())()).fit(tol=1e-13)
    theirs = {
        term.replace("[T.", "").replace("]", "").replace("Intercept", "(Intercept)"): [estimate, pooled.bse[term]]
        for term, estimate in pooled.params.items()
    }
    ours = {each["term"]: [each["estimate"], each["std_error"]] for each in fit["coefficients"]}
    assert (fit["n"], ours.keys()) == (len(rows), theirs.keys())
    np.testing.assert_allclose([ours[term] for term in theirs], list(theirs.values()), rtol=1e-6, atol=1e-9)
