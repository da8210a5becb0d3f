"""Random models of real tables, split into unequal and unlike sites. A seed decides everything."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets as sklearn_tables
from statsmodels import datasets as statsmodels_tables

BUNDLED = ("anes96", "engel", "fair", "grunfeld", "macrodata", "modechoice", "randhie", "star98")
MOST_ROWS = 4000
LINKS = {
    "gaussian": ["identity"] * 4 + ["log"],
    "binomial": ["logit"] * 4 + ["probit", "cloglog", "cauchit", "log"],
    "poisson": ["log"] * 4 + ["sqrt"],
    "gamma": ["log", "log", "inverse", "identity"],
    "negative-binomial": [None],
    "huber": [None],
    "quantile": [None],
    "cox": [None],
}
GLMS = ("gaussian", "binomial", "poisson", "gamma")
ONE_SHOT = ("average", "one-step", "aee", "wald-cd", "rao-cd")


@dataclass
class Case:
    """The columns are y, for Cox `event`, perhaps weights w and an offset o, and predictors x0, x1, ..."""

    table: str
    rows: pd.DataFrame
    numbers: list[str]
    factors: list[str]
    options: dict = field(default_factory=dict)

    @property
    def formula(self) -> str:
        terms = [*self.numbers, *(f"factor({each})" for each in self.factors), *["offset(o)"] * ("o" in self.rows)]
        if self.options["family"] == "cox":
            return f"Surv(y, event) ~ {' + '.join(terms)} + strata(site)"
        return f"y ~ {' + '.join(terms)}"

    @property
    def sites(self) -> dict[str, pd.DataFrame]:
        return {name: rows.drop(columns="site") for name, rows in self.rows.groupby("site")}

    @property
    def design(self) -> np.ndarray:
        """With an intercept."""
        dummies = [pd.get_dummies(self.rows[each], drop_first=True) for each in self.factors]
        return np.column_stack([np.ones(len(self.rows)), self.rows[self.numbers], *dummies]).astype(float)


@cache
def tables(more: Path | None = None) -> dict[str, pd.DataFrame]:
    """Those that statsmodels and scikit-learn ship, and one for each folder of CSV sites under `more`."""
    found = {name: getattr(statsmodels_tables, name).load_pandas().data for name in BUNDLED}
    found["diabetes"] = sklearn_tables.load_diabetes(as_frame=True, scaled=False).frame
    found["breast_cancer"] = sklearn_tables.load_breast_cancer(as_frame=True).frame
    for folder in sorted(more.glob("*/*/sites")) if more else ():
        if parts := [pd.read_csv(each, na_values="?") for each in sorted(folder.glob("*.csv"))]:
            found[folder.parent.name] = pd.concat(parts, ignore_index=True)
    numeric = {name: table.select_dtypes("number").astype(float) for name, table in found.items()}
    usable = {
        name: table.loc[:, (table.nunique() > 1) & (table.notna().mean() > 0.8)] for name, table in numeric.items()
    }
    return {name: table.iloc[:, :40] for name, table in usable.items() if len(table) >= 200 and table.shape[1] > 1}


def draw(seed: int, more: Path | None = None) -> Case:
    random = np.random.default_rng(seed)
    family = list(LINKS)[seed % len(LINKS)]
    while (case := _try_model(random, family, tables(more))) is None:
        pass
    _choose_options(random, case, family)
    _split(random, case)
    return case


def _try_model(random: np.random.Generator, family: str, sources: dict[str, pd.DataFrame]) -> Case | None:
    table = sources[name := str(random.choice(list(sources)))]
    chosen = random.permutation(table.columns)[: random.integers(2, 8)]
    rows = table[chosen].dropna().sample(frac=1, random_state=random).head(MOST_ROWS).reset_index(drop=True)
    rows.columns = ["y", *(f"x{at}" for at in range(len(chosen) - 1))]
    y, is_count = rows.y, (rows.y >= 0).all() and (rows.y % 1 == 0).all() and rows.y.max() < 1e4
    if family == "binomial":
        rows["y"] = 1.0 * (y > y.quantile(random.choice([0.5, 0.8, 0.95])))
    suits = {"binomial": rows.y.sum() >= 10, "poisson": is_count, "negative-binomial": is_count and y.var() > y.mean()}
    if not suits.get(family, y.nunique() > 4) or (family in ("gamma", "cox") and y.min() <= 0):
        return None
    if family == "cox":
        rows["event"] = 1.0 * (random.random(len(rows)) < 0.7)
    if family in ("huber", "quantile") and random.random() < 0.25:  # typing errors
        rows.loc[:7, "y"] += 10 ** random.uniform(1, 6) * y.std()
    predictors = [each for each in rows if each.startswith("x")]
    factors = [each for each in predictors if rows[each].nunique() <= 7 and rows[each].value_counts().min() >= 20]
    case = Case(name, rows, [each for each in predictors if each not in factors], factors)
    X = case.design
    return case if X.std(axis=0)[1:].all() and np.linalg.cond(X / np.abs(X).max(axis=0)) < 1e6 else None


def _choose_options(random: np.random.Generator, case: Case, family: str) -> None:
    def one_of(*choices: object) -> object:
        return choices[random.integers(len(choices))]

    rows, link = case.rows, one_of(*LINKS[family])
    link = "identity" if (family, link) == ("gaussian", "log") and rows.y.min() <= 0 else link
    methods = ["newton"] * 3 + ["csl"] * 2 + ["admm"] * (family != "quantile")
    methods += ONE_SHOT if family not in ("huber", "quantile") else ()
    is_convex = (family, link) in {
        ("gaussian", "identity"),
        ("binomial", "logit"),
        ("poisson", "log"),
        ("gamma", "log"),
    }
    methods += ["hydra", "block-admm", "cocoa", "vote"] if is_convex else []
    options = case.options
    options |= {"family": family, "link": link, "method": one_of(*methods)}
    if family == "quantile":
        options["tau"] = one_of(0.1, 0.25, 0.5, 0.5, 0.75, 0.9)
    may_be_penalised = options["method"] not in ONE_SHOT and (is_convex or family in ("cox", "quantile"))
    if options["method"] == "vote":
        options["penalty"] = "lasso"
    elif options["method"] == "cocoa" or (may_be_penalised and random.random() < 0.3):
        kinds = {"cocoa": ["ridge", "elastic-net"]}.get(options["method"], ["lasso", "ridge", "elastic-net"])
        options["penalty"] = "lasso" if family == "quantile" else one_of(*kinds)
        unit = rows.y.std() if family in ("gaussian", "poisson") else 0.5
        options["lambda_"] = float(unit * 10 ** random.uniform(-2.5, -0.7))
    elif family in GLMS and options["method"] not in ("wald-cd", "rao-cd") and random.random() < 0.4:
        options["se"] = "robust"
    if family in ("gaussian", "poisson", "gamma", "quantile") and random.random() < 0.2:
        rows["w"], options["weights"] = random.uniform(0.3, 3, len(rows)), "w"
    if (family, link) == ("poisson", "log") and random.random() < 0.3:
        rows["o"] = np.log(random.uniform(0.5, 2, len(rows)))


def _split(random: np.random.Generator, case: Case) -> None:
    """By a noisy copy of one column, which may be the outcome."""
    rows = case.rows
    key = rows[random.choice(["y", *case.numbers, *case.factors])].rank(pct=True)
    order = (key + random.normal(0, random.choice([0.15, 0.5, 3]), len(rows))).rank(pct=True, method="first")
    ends = np.cumsum(0.03 + random.dirichlet(np.ones(random.choice([1, 2, 3, 3, 4, 5, 8]))))
    rows["site"] = [f"s{place}" for place in np.searchsorted(ends / ends[-1], order.clip(upper=1 - 1e-9))]
