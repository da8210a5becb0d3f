"""Sites whose tables disagree give the pooled fit or a clear error, and never other coefficients."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fedfit
from fedfit_client.release.gate import Gate
from tests.tables_for_fits import estimates, pooled, unlike_sites, write_sites

FORMULA = "real ~ x1 + g"


@pytest.fixture
def frames():
    return unlike_sites(sizes=(120, 90, 60, 50))


def fitted(data, formula=FORMULA, **options):
    with fedfit.rehearse(data) as sites:
        return sites.fit(formula, **options)


def assert_pooled(fit, frames):
    table = pooled(frames).dropna(subset=["real", "x1", "g"])
    x = np.column_stack([np.ones(len(table)), table.x1, pd.get_dummies(table.g, drop_first=True)]).astype(float)
    assert fit.n == len(table)
    assert_allclose(estimates(fit), np.linalg.lstsq(x, table.real)[0], rtol=1e-10)


@pytest.mark.parametrize("formula", [FORMULA, "real ~ ."])
def test_row_order_column_order_and_header_case(frames, formula):
    frames = {name: each[["real", "x1", "g"]] for name, each in frames.items()}
    changed = frames | {"s01": frames["s01"].iloc[::-1, ::-1].rename(columns=str.upper)}
    fit = fitted(changed, formula)
    assert fit.terms == ("(Intercept)", "x1", "gb", "gc")
    assert_pooled(fit, frames)


@pytest.mark.parametrize("level", "abc")
def test_a_level_absent_at_one_site(frames, level):
    frames["s00"] = frames["s00"].query("g != @level")
    assert_pooled(fitted(frames), frames)


def test_numbers_written_as_integers_or_decimals_are_the_same_levels(frames, tmp_path):
    frames = {name: each.assign(g=each.g.map({"a": 2, "b": 9, "c": 10})) for name, each in frames.items()}
    fit = fitted(write_sites(frames | {"s01": frames["s01"].astype({"g": float})}, tmp_path), "real ~ x1 + factor(g)")
    assert fit.terms[2:] == ("factor(g)9", "factor(g)10")
    assert_pooled(fit, frames)


def test_pandas_polars_arrow_and_parquet(frames, tmp_path):
    assert_pooled(fitted(frames | {"s00": pl.from_pandas(frames["s00"]), "s01": pa.table(frames["s01"])}), frames)
    for name, frame in frames.items():
        frame.to_parquet(tmp_path / f"{name}.parquet")
    assert_pooled(fitted(tmp_path), frames)


def test_text_at_one_site_and_numbers_at_another(frames):
    frames["s02"]["g"] = frames["s02"].g.map({"a": 1, "b": 2, "c": 3})
    with pytest.raises(fedfit.BadInput, match="`g` is text at s00, s01, s03 and number at s02"):
        fitted(frames)


def test_levels_that_differ_in_case_between_sites(frames):
    frames["s02"]["g"] = frames["s02"].g.str.upper()
    with pytest.raises(fedfit.BadInput, match="`A` at s02, which differ only in case"):
        fitted(frames)


@pytest.mark.parametrize("column", ["x1", "g"])
def test_a_column_wholly_missing_at_one_site(frames, column, tmp_path):
    frames["s00"][column] = np.nan
    fit = fitted(write_sites(frames, tmp_path))
    assert_pooled(fit, frames)
    assert fit.to_dict()["sites_without_rows"] == ["s00"]
    assert fit.to_dict()["n_dropped"] == 120


def test_a_site_left_with_no_complete_rows_is_no_level_of_site(frames):
    frames["s00"].loc[::2, "x1"] = frames["s00"].loc[1::2, "real"] = np.nan
    assert_pooled(fitted(frames), frames)
    assert fitted(frames, "real ~ x1 + site").terms == ("(Intercept)", "x1", "sites02", "sites03")


def test_a_column_absent_at_one_site_is_named_with_a_suggestion(frames):
    frames["s01"] = frames["s01"].rename(columns={"real": "reel"})
    with pytest.raises(fedfit.BadInput, match=r"At site s01: There is no column `real`.* Did you mean `reel`"):
        fitted(frames)


@pytest.mark.parametrize(("formula", "options"), [(FORMULA, {"weights": "w"}), (f"{FORMULA} + offset(w - 1)", {})])
def test_a_value_missing_only_in_the_weight_or_offset(frames, formula, options):
    frames = {name: each.assign(w=np.where(each.index < 5, np.nan, 1.0)) for name, each in frames.items()}
    assert_pooled(fitted(frames, formula, **options), {name: each[5:] for name, each in frames.items()})


def test_an_intercept_alone(frames):
    assert_allclose(estimates(fitted(frames, "real ~ 1")), [pooled(frames).real.mean()], rtol=1e-13)


def test_declared_levels_without_rows_are_dropped_as_in_r(frames):
    fit = fitted(frames, 'real ~ x1 + factor(g, levels = c("none", "a", "b", "c"))')
    assert_pooled(fit, frames)


def test_a_subset(frames):
    assert_pooled(
        fitted(frames, subset='g != "a" & x2 > -1'), {k: v.query("g != 'a' & x2 > -1") for k, v in frames.items()}
    )


@pytest.mark.parametrize(
    ("field", "words"), [("values", "had the wrong shape"), ("design_hash", "was for another design")]
)
def test_a_reply_of_the_wrong_shape_or_design(frames, monkeypatch, field, words):
    honest = Gate._release

    def faulty(gate, *request):
        release = honest(gate, *request)
        if gate._site.name == "s02" and release.reply.HasField("values"):
            setattr(release.reply, field, getattr(release.reply, field)[:-32])
        return release

    monkeypatch.setattr(Gate, "_release", faulty)
    with pytest.raises(fedfit.BadInput, match=f"At site s02: Its reply {words}"):
        fitted(frames)
