from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import expit, logsumexp
from statsmodels.discrete.conditional_models import ConditionalLogit

import fedfit
from fedfit.simulation import Simulation
from tests.groups.patients import all_rows, visits
from tests.tables_for_fits import errors, estimates

SITES = visits()
ALL = all_rows(SITES)
GLMS = {
    "gaussian": ("y", {}, sm.families.Gaussian()),
    "binomial": ("ill", {}, sm.families.Binomial()),
    "poisson": ("count", {}, sm.families.Poisson()),
    "gamma": ("positive", {"link": "log"}, sm.families.Gamma(sm.families.links.Log())),
}


def fitted(formula, sites=SITES, **options):
    return Simulation(sites, formula, policy="standard", **options).fit()


@pytest.mark.parametrize("family", GLMS)
def test_clustered_errors_and_gee_against_statsmodels(family):
    outcome, options, kind = GLMS[family]
    formula, groups = f"{outcome} ~ arm + x", ALL.patient.nunique()
    independent = smf.gee(formula, "patient", ALL, family=kind).fit(ctol=1e-10)
    fit = fitted(formula, family=family, cluster="id", **options)
    assert_allclose(errors(fit), independent.bse * np.sqrt(groups / (groups - 1)), rtol=1e-6)
    assert (fit.result.test_df, fit.figures["n_groups"]) == (groups - 1, groups) and "clustered by id" in fit.summary()

    exchangeable = sm.cov_struct.Exchangeable()
    theirs = smf.gee(formula, "patient", ALL, family=kind, cov_struct=exchangeable).fit(ctol=1e-10, ddof_scale=0)
    gee = fitted(formula, family=family, cluster="id", correlation="exchangeable", **options)
    assert_allclose([estimates(gee), errors(gee)], [theirs.params, theirs.bse], rtol=1e-5)
    assert gee.figures["correlation"] == pytest.approx(exchangeable.dep_params, rel=1e-5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("Surv(positive, ill) ~ x + arm + strata(site)", {"family": "cox"}),
        ("pmin(count, 2) ~ x + arm", {"family": "ordinal"}),
        ("pmin(count, 2) ~ x + arm", {"family": "multinomial"}),
        ("count ~ x + arm", {"family": "negative-binomial"}),
        ("count ~ x + arm", {"family": "quasi-poisson"}),
        ("y ~ x + arm", {"family": "huber"}),
        ("y ~ x + arm", {"family": "quantile"}),
    ],
)
def test_copying_every_row_within_its_cluster_adds_no_information(formula, options):
    ties = {"ties": "breslow"} if options["family"] == "cox" else {}
    twice = {
        name: each.assign(row=range(len(each))).iloc[np.repeat(range(len(each)), 2)] for name, each in SITES.items()
    }
    once, clustered = (
        fitted(formula, se="robust", **options, **ties),
        fitted(formula, twice, cluster="row", **options, **ties),
    )
    factor = 1 if ties else np.sqrt(len(ALL) / (len(ALL) - 1))
    # A quantile's density is estimated in another way.
    assert_allclose(
        errors(clustered), factor * errors(once), rtol={"quantile": 0.2, "huber": 1e-3}.get(options["family"], 1e-6)
    )


def test_clustered_intervals_cover_where_plain_ones_do_not():
    def covers(**options):
        fits = (Simulation(visits(seed, (40, 25), (8,)), "y ~ arm + x + site", **options).fit() for seed in range(60))
        return np.mean([each.coefficients[1].ci_low < 0.4 < each.coefficients[1].ci_high for each in fits])

    assert covers(cluster="id") >= 0.9 > 0.75 > covers()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cluster": "arm"}, "at least 10 clusters"),
        ({"cluster": "id", "method": "aee"}, "--method aee"),
        ({"cluster": "id", "se": "model"}, "--se model"),
        ({"cluster": "id", "correlation": "ar1"}, "only be exchangeable"),
        ({"cluster": "id", "correlation": "exchangeable", "family": "huber"}, "does not suit --correlation"),
        ({"cluster": "x", "correlation": "exchangeable"}, "No cluster has two rows"),
        ({"cluster": "site"}, "at least 10 sites"),
        ({"cluster": "nobody"}, "no column `nobody`"),
        ({"most_rows": 3}, "need groups"),
        ({"firth": True}, "does not suit --firth"),
    ],
)
def test_wrong_requests(options, words):
    with pytest.raises(fedfit.BadInput, match=words):
        Simulation(SITES, "y ~ time", **options).fit()


def test_a_gee_under_separation_is_no_fit():
    sites = {name: each.assign(sure=each.ill * (each.id % 2)) for name, each in SITES.items()}
    with pytest.raises(fedfit.NoFit, match="separation"):
        fitted("ill ~ sure", sites, family="binomial", cluster="id", correlation="exchangeable")


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_with_late_entry(ties):
    sites = {
        name: each.assign(start=each.time + 0.5, stop=each.time + np.ceil(4 * each.positive))
        for name, each in SITES.items()
    }
    rows, formula = all_rows(sites), "Surv(start, stop, ill) ~ x + strata(site)"
    theirs = sm.PHReg(rows.stop, rows[["x"]], rows.ill, entry=rows.start, strata=rows.site, ties=ties).fit()
    fit = fitted(formula, sites, family="cox", ties=ties)
    assert_allclose([estimates(fit), errors(fit)], [theirs.params, theirs.bse], rtol=1e-6)
    with pytest.raises(fedfit.BadInput, match="stop no later than they start"):
        fitted("Surv(stop, start, ill) ~ x + strata(site)", sites, family="cox")


def test_splitting_a_row_in_time_changes_no_clustered_error():
    whole = {name: each.assign(start=0.0, stop=each.positive, row=range(len(each))) for name, each in SITES.items()}
    halves = {name: each.iloc[np.repeat(range(len(each)), 2)].copy() for name, each in whole.items()}
    for each in halves.values():
        is_first = np.arange(len(each)) % 2 == 0
        each["start"], each["stop"] = np.where(is_first, 0, each.stop / 2), np.where(is_first, each.stop / 2, each.stop)
        each["ill"] *= ~is_first
    one = fitted("Surv(stop, ill) ~ x + strata(site)", whole, family="cox", se="robust")
    two = fitted("Surv(start, stop, ill) ~ x + strata(site)", halves, family="cox", cluster="row")
    assert_allclose([estimates(two), errors(two)], [estimates(one), errors(one)], rtol=1e-6)


def test_conditional_logistic_with_several_cases_in_a_set():
    fit = fitted("ill ~ x + time + strata(id)", family="conditional-logistic")
    with pytest.warns(UserWarning, match="Dropped"):
        theirs = ConditionalLogit(ALL.ill, ALL[["x", "time"]], groups=ALL.patient).fit(method="newton", disp=False)
    assert_allclose([estimates(fit), errors(fit)], [theirs.params, theirs.bse], rtol=1e-5)
    sets = [
        (each[["x", "time"]].to_numpy() @ estimates(fit), each.ill.to_numpy()) for _, each in ALL.groupby("patient")
    ]
    by_hand = sum(eta @ y - logsumexp([sum(each) for each in combinations(eta, y.sum())]) for eta, y in sets)
    assert fit.llf == pytest.approx(by_hand)
    assert fitted("ill ~ x + arm + strata(id)", family="conditional-logistic").aliased == ["armb"]
    assert fit.predict(ALL[["x", "time"]]).prediction == pytest.approx(np.exp(ALL[["x", "time"]] @ estimates(fit)))


def test_conditional_logistic_does_not_guess_which_level_is_the_case():
    sites = {name: each.assign(status=np.where(each.ill, "case", "control")) for name, each in SITES.items()}
    with pytest.raises(fedfit.BadInput, match="which rows are cases"):
        fitted("status ~ x + strata(id)", sites, family="conditional-logistic")


@pytest.mark.parametrize("sure", ["ill * (id < 4)", "ill"])
def test_firth_under_separation(sure):
    sites = {name: each.head(25).assign(sure=each.head(25).eval(sure) + 0.0) for name, each in SITES.items()}
    rows = all_rows(sites)
    X = np.column_stack([np.ones(len(rows)), rows.x, rows.sure])

    def information(b):
        return (X.T * expit(X @ b) * expit(-X @ b)) @ X

    def loss(b):
        return np.sum(np.logaddexp(0, X @ b) - rows.ill * (X @ b)) - np.linalg.slogdet(information(b))[1] / 2

    best = optimize.minimize(loss, np.zeros(3), method="BFGS", jac="3-point", options={"gtol": 1e-8}).x
    fit = Simulation(sites, "ill ~ x + sure", family="binomial", firth=True).fit()
    assert_allclose(
        [estimates(fit), errors(fit)], [best, np.sqrt(np.diag(np.linalg.inv(information(best))))], atol=1e-5
    )


def test_firth_adds_a_half_to_each_cell_of_a_table():
    cells = ALL.groupby(["arm", "ill"]).size().to_numpy() + 0.5
    with fedfit.rehearse(SITES) as sites:
        fit = sites.fit("ill ~ arm", family="binomial", firth=True)
        with pytest.raises(fedfit.BadInput, match="--firth"):
            sites.test(fit, sites.fit("ill ~ 1", family="binomial", firth=True))
    assert estimates(fit)[1] == pytest.approx(np.log(cells[0] * cells[3] / cells[1] / cells[2]))
