import json

import numpy as np
import pytest

import fedfit
from fedfit.inference.bands import BOOTSTRAPS
from tests.debiasing.sparse_tables import REAL, half_widths, sparse_sites
from tests.tables_for_fits import command, errors, write_sites


@pytest.fixture(scope="module")
def consortium():
    with fedfit.rehearse(sparse_sites()) as started:
        yield started


@pytest.mark.parametrize("debias", [True, False])
@pytest.mark.parametrize("method", ["newton", "csl"])
@pytest.mark.parametrize("kind", BOOTSTRAPS)
def test_each_bootstrap(consortium, kind, method, debias):
    fit = consortium.fit("y ~ .", method=method, debias=debias, simultaneous=kind, level=0.99)
    assert fit.selected == REAL
    assert np.isnan(half_widths(fit)[0]) and (half_widths(fit)[1:] > 2 * errors(fit)[1:]).all()


def test_the_average(consortium):
    fit = consortium.fit("y ~ .", method="debiased-average", published=True)
    assert [each.term for each in fit.coefficients[1:] if each.p_value < 1e-4] == REAL


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_without_matrices(family):
    with fedfit.rehearse(sparse_sites(family=family), policy={"matrices": False}) as consortium:
        fit = consortium.fit("y ~ .", family=family, method="csl", debias=True, simultaneous="pooled", level=0.99)
        assert fit.selected == REAL and fit.masked and fit.covariance is None
        with pytest.raises(fedfit.Refused, match="matrices"):
            consortium.fit("y ~ .", family=family, debias=True)


def test_the_plot_names_and_colours_what_is_selected(consortium):
    (axes,) = consortium.fit("y ~ .", debias=True, simultaneous="pooled").plot().axes
    colours = axes.collections[0].get_colors()
    assert [each.get_text() for each in axes.get_xticklabels()][:2] == REAL
    assert (colours != colours[-1]).any(axis=1).tolist() == [True] * 2 + [False] * 10


def test_replay_needs_no_secret_multipliers(tmp_path):
    data, home = write_sites(sparse_sites(), tmp_path / "sites"), tmp_path / "home"
    options = ["--debias", "--method", "csl", "--simultaneous", "n+k-1-grad", "--home", home, "--json"]
    done = command("fit", "y ~ .", "--data", data, *options)
    assert done.returncode == 0, done.stderr
    fit = json.loads(done.stdout)
    assert json.loads(command("audit", "replay", fit["study"], "--home", home, "--json").stdout) == fit
