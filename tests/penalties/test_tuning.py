import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Lasso, LogisticRegression

from fedfit.problem.batch import evaluate_batch
from fedfit.simulation import Simulation
from fedfit.solvers.catalogue import METHODS
from fedfit_common.maths.penalties import PENALTIES
from tests.penalties.answers import FAMILIES, design, formula, violation
from tests.tables_for_fits import SET_UP_ROUNDS, command, estimates, unlike_sites, write_sites

SITES = unlike_sites(columns=8)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_path_starts_where_the_first_term_enters(family):
    outcome, options, slope = FAMILIES[family]
    X, y = design(SITES, outcome)
    fit = Simulation(SITES, formula(SITES, outcome), family=family, penalty="lasso", lambda_="path", **options).fit()
    lambdas, path = fit.path["lambdas"], np.array(fit.path["estimates"])
    assert len(lambdas) == 50 and not path[0, 1:].any() and path[1, 1:].any()
    assert max(violation(X, slope(y, X @ b, fit), b, lam) for lam, b in zip(lambdas, path, strict=True)) < 1e-6
    assert fit.rounds <= (25 if family == "quantile" else 12)


def test_a_wide_path_makes_do_with_few_hessians():
    sites = unlike_sites(sizes=(1500, 1500), columns=330)
    X, y = design(sites, "binary")
    options = {"family": "binomial", "penalty": "lasso", "lambda_": "path", "path_length": 12}
    fit = Simulation(sites, formula(sites, "binary"), **options).fit()
    for lam, b in zip(fit.path["lambdas"], np.array(fit.path["estimates"]), strict=True):
        assert violation(X, expit(X @ b) - y, b, lam) < 1e-6
    assert fit.rounds <= 16


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_curve_agrees_with_scikit_learn_on_the_same_folds(family):
    outcome = FAMILIES[family][0]
    X, y = design(SITES, outcome)
    X = (X[:, 1:] - X[:, 1:].mean(0)) / X[:, 1:].std(0)
    simulation = Simulation(SITES, formula(SITES, outcome), family=family, penalty="lasso", lambda_="cv", path_length=6)
    fit = simulation.fit()
    folds = np.concatenate([each.table("default").cohort(fit.model).folds for each in simulation.sites.values()])
    losses = np.zeros((6, len(y)))
    for row, lam in zip(losses, fit.path["lambdas"], strict=True):
        for held in (folds == fold for fold in range(1, 6)):
            if family == "gaussian":
                row[held] = (Lasso(lam, tol=1e-12).fit(X[~held], y[~held]).predict(X[held]) - y[held]) ** 2 / 2
            else:
                peer = LogisticRegression(alpha=lam * np.sum(~held), l1_ratio=1, solver="newton-cd", tol=1e-10)
                eta = peer.fit(X[~held], y[~held]).decision_function(X[held])
                row[held] = np.logaddexp(0, eta) - y[held] * eta
    np.testing.assert_allclose(fit.path["cv_loss"], losses.mean(1), rtol=1e-4)
    best = np.argmin(fit.path["cv_loss"])
    assert fit.figures["lambda_1se"] >= fit.figures["lambda"] == fit.path["lambdas"][best]
    np.testing.assert_allclose(estimates(fit), fit.path["estimates"][best])


def test_many_points_on_a_long_table_give_what_each_gives_alone(monkeypatch):
    sites = unlike_sites(sizes=(9000, 5000), columns=3)
    simulation = Simulation(sites, formula(sites, "binary"), family="binomial", penalty="lasso", lambda_="cv")
    points, folds = np.random.default_rng(0).normal(0, 0.2, (200, 4)), [i % 6 for i in range(200)]
    honest, found = METHODS["newton"], []

    def evaluate_first(federation, problem):
        found.append(evaluate_batch(federation, points, folds, [199]))
        found.extend(evaluate_batch(federation, points[[i]], [folds[i]], [0]) for i in (0, 17, 199))
        return honest.penalised(federation, problem)

    monkeypatch.setitem(METHODS, "newton", replace(honest, penalised=evaluate_first))
    simulation.fit()
    (together, (hessian,)), *singly = found
    for i, ((alone,), _) in zip((0, 17, 199), singly, strict=True):
        assert together[i].weight == alone.weight and together[i].loss == pytest.approx(alone.loss, rel=1e-12)
        np.testing.assert_allclose(together[i].gradient, alone.gradient, atol=1e-13)
    np.testing.assert_allclose(hessian, singly[-1][1][0], atol=1e-13)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_least_squares_cross_validates_in_one_round(penalty):
    simulation = Simulation(SITES, formula(SITES, "real"), penalty=penalty, lambda_="cv")
    assert simulation.fit().rounds == SET_UP_ROUNDS + 1


@pytest.mark.parametrize(("family", "penalty"), [("poisson", "mcp"), ("binomial", "scad"), ("quantile", "lasso")])
def test_folds_share_their_rounds(family, penalty):
    outcome, options, _ = FAMILIES[family]
    options = options | {"family": family, "penalty": penalty, "lambda_": "cv", "path_length": 15, "seed": 1}
    fit = Simulation(SITES, formula(SITES, outcome), **options).fit()
    assert len(fit.path["cv_loss"]) == 15 and fit.rounds <= 30
    assert min(fit.path["cv_loss"]) < 0.97 * fit.path["cv_loss"][0]


def test_the_plug_in_lambda_follows_the_residuals():
    X, y = design(SITES, "real")
    fit = Simulation(SITES, formula(SITES, "real"), penalty="lasso").fit()
    sigma = np.sqrt(np.mean((y - X @ estimates(fit)) ** 2))
    assert fit.figures["lambda"] == pytest.approx(sigma * np.sqrt(np.log(9) / len(y)), rel=0.02)


def test_the_command_gives_the_curve_and_its_plot(tmp_path):
    words = ["--family", "binomial", "--penalty", "lasso", "--lambda", "cv", "--json", "--plot", tmp_path / "cv.png"]
    done = command("fit", formula(SITES, "binary"), "--data", write_sites(SITES, tmp_path / "sites"), *words)
    assert done.returncode == 0, done.stderr
    path = json.loads(done.stdout)["path"]
    assert [len(path[name]) for name in ("lambdas", "estimates", "cv_loss", "cv_error")] == [50] * 4
    assert (tmp_path / "cv.png").read_bytes().startswith(b"\x89PNG")
