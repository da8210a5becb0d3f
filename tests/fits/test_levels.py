"""Levels keep the order of the formula, the dictionary or the source, and a fit says which it used."""

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import fedfit
from fedfit_client.release.gate import Gate
from fedfit_common.ordering import merged_order, sort_key
from tests.tables_for_fits import estimates, pooled, unlike_sites, write_sites

FRAMES = {name: each.assign(h=each.index % 3) for name, each in unlike_sites().items()}
TABLE = pooled(FRAMES)
HEALTH, VITAL = ["Poor", "Fair", "Excellent"], ["Survived", "Died"]
COX = "Surv(positive, {}) ~ x1 + strata(site)"


def fitted(data, formula, **options):
    with fedfit.rehearse(data) as sites:
        return sites.fit(formula, **options)


def with_categories(frame, health=HEALTH):
    h = pd.Categorical(np.array(HEALTH)[frame.h], health)
    return frame.assign(h=h, binary=pd.Categorical.from_codes(frame.binary, VITAL))


def as_enums(frame):
    words = pl.from_pandas(with_categories(frame).astype({"h": str, "binary": str}))
    return words.cast({"h": pl.Enum(HEALTH), "binary": pl.Enum(VITAL)})


def labelled(frames, folder, suffix="dta", codes=(0, 1)):
    labels = {"h": dict(enumerate(HEALTH)), "binary": dict(zip(codes, VITAL, strict=True))}
    for name, frame in frames.items():
        coded = frame.assign(binary=np.array(codes)[frame.binary])
        getattr(pyreadstat, f"write_{suffix}")(coded, folder / f"{name}.{suffix}", variable_value_labels=labels)
    return folder


def in_source(source, folder):
    if source in ("dta", "sav"):
        return labelled(FRAMES, folder, source)
    frames = {name: (as_enums if "polars" in source else with_categories)(each) for name, each in FRAMES.items()}
    if "parquet" not in source:
        return frames
    for name, frame in frames.items():
        (frame.write_parquet if "polars" in source else frame.to_parquet)(folder / f"{name}.parquet")
    (folder / "s00.toml").write_text('columns = ["binary", "h", "positive", "x1"]')
    return folder


@pytest.mark.parametrize("source", ["dta", "sav", "pandas", "polars", "parquet", "polars parquet"])
def test_the_source_orders_the_levels(source, tmp_path):
    with fedfit.rehearse(in_source(source, tmp_path)) as sites:
        fit, cox = sites.fit("binary ~ x1 + h", family="binomial"), sites.fit(COX.format("binary"), family="cox")
        assert sites.describe("h")["h"].levels == sites.describe("h", list_only=True)["h"].levels == HEALTH
        assert sites.validate(fit).figures["observed"] == pytest.approx(TABLE.binary.mean())
        with pytest.raises(fedfit.BadInput, match="%in%"):
            sites.fit('positive ~ I(h > "Fair")')
    x = np.column_stack([np.ones(len(TABLE)), TABLE.x1, TABLE.h == 1, TABLE.h == 2])
    assert_allclose(estimates(fit), sm.Logit(TABLE.binary, x).fit(disp=0).params, rtol=1e-7)
    assert fit.terms[2:] == ("hFair", "hExcellent")
    assert (fit.to_dict()["outcome_level"], fit.to_dict()["references"]) == ("Died", {"h": "Poor"})
    assert "Modelled outcome: binary is Died\nReferences: h is Poor" in fit.summary()
    assert cox.figures["n_events"] == TABLE.binary.sum() and "Event: binary is Died" in cox.summary()


def test_the_formula_and_the_dictionary_come_first_and_settle_a_disagreement():
    frames = {name: with_categories(each) for name, each in FRAMES.items()}
    frames["s01"] = with_categories(FRAMES["s01"], HEALTH[::-1])
    dictionary = {"version": 1, "columns": {"h": {"type": "text", "levels": ["Fair", "Poor", "Excellent"]}}}
    with fedfit.rehearse(frames) as sites:
        with pytest.raises(fedfit.BadInput, match=r"different orders.*`Excellent`, `Fair`, `Poor` at s01"):
            sites.fit("real ~ h")
        assert "different orders" in sites.describe(["h", "x1"])["h"].suppressed
        assert sites.fit("real ~ h", dictionary=dictionary).terms[1:] == ("hPoor", "hExcellent")
        moved = sites.fit("real ~ relevel(h, ref = 3)", dictionary=dictionary)
        declared = sites.fit('real ~ factor(h, levels = c("Poor", "Fair"))', dictionary=dictionary)
    assert [*moved.references.values(), *declared.references.values()] == ["Excellent", "Poor"]


def test_codes_order_levels_that_no_site_holds_together(tmp_path):
    frames = {name: each.assign(h=at) for at, (name, each) in enumerate(FRAMES.items())}
    assert fitted(labelled(frames, tmp_path), "real ~ h").terms[1:] == ("hFair", "hExcellent")


def test_a_level_that_only_plain_text_has_comes_last_with_a_note():
    frames = {name: with_categories(each).query("h != 'Poor'") for name, each in FRAMES.items()}
    fit = fitted(frames | {"s02": with_categories(FRAMES["s02"]).astype({"h": str})}, "real ~ h")
    assert fit.terms[1:] == ("hExcellent", "hPoor") and "no source gives a place to `Poor`" in fit.summary()


def small_sites():
    """None passes alone, and each has too few rows of one level to name it."""
    rows = [[0] * 4 + [1] * 4 + [2], [0] + [1] * 4 + [2] * 4] * 2
    return {f"s{at}": TABLE[9 * at : 9 * at + 9].drop(columns="site").assign(h=h) for at, h in enumerate(rows)}


def test_small_sites_give_their_order_without_their_names(monkeypatch):
    honest, replies = Gate._release, []

    def watched(gate, *request):
        replies.append((release := honest(gate, *request)).reply)
        return release

    monkeypatch.setattr(Gate, "_release", watched)
    fit = fitted({name: with_categories(each) for name, each in small_sites().items()}, "real ~ h")
    assert fit.terms[1:] == ("hFair", "hExcellent")
    assert not any(each.levels or each.places for reply in replies for each in reply.opened.variables)
    told = {tuple(sorted(each.variables[0].places)) for reply in replies for each in reply.told.unnamed}
    assert told == {("Fair", "Poor"), ("Excellent", "Fair")}


def test_a_small_site_that_disagrees_is_an_error():
    frames = {name: with_categories(each) for name, each in FRAMES.items()}
    with pytest.raises(fedfit.BadInput, match="`Fair`, `Poor` at a small site"):
        fitted(frames | {"tiny": with_categories(small_sites()["s0"], HEALTH[::-1])}, "real ~ h")


def test_plain_text_sorts_as_in_r():
    # From sort() in R 4.2.2, with ICU's English collation.
    words = "_x|-1|(x)|+|<5|>5|~|≤5|≥65|$3|1|10|10-14|2|5-9|5+|a|A|a b|a_b|a-b|a.b|ab|ae|æ|af|b|B|e|E|é|ea|Éa|eb|f|l|ł"
    words += "|m|N/A|NA.|o|ø|p|ss|ß|st"
    marks = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789aAbBcCdDeEfFgGhHiIjJkKlLmMnNoOpPqQrRsStTuUvVwWxXyYzZ"
    for expected in (words.split("|"), list(marks)):
        assert sorted(sorted(expected), key=sort_key) == expected


def test_letter_case_does_not_choose_the_outcome():
    frames = {name: each.assign(status=np.where(each.binary, "Dead", "alive")) for name, each in FRAMES.items()}
    with fedfit.rehearse(frames) as sites:
        words, codes = (sites.fit(f"{each} ~ x1", family="binomial") for each in ("status", "binary"))
        assert sites.fit("real ~ x1", subset='status > "b"').n == TABLE.binary.sum()
        assert (sites.fit("real ~ 0 + g + status").references, sites.fit("real ~ 1").outcome_level) == (
            {"status": "alive"},
            None,
        )
    assert (words.outcome_level, codes.outcome_level) == ("Dead", "1")
    assert_allclose(estimates(words), estimates(codes), rtol=1e-12)


def test_unrelated_categories_merge_by_the_alphabet():
    assert merged_order([{"c": 0, "d": 1}, {"a": 0, "b": 1}]) == list("abcd")
    assert merged_order([{"a": 0, "b": 1}, {"b": 0, "c": 1}, {"c": 0, "a": 1}]) is None


def test_an_event_in_plain_text_must_be_named():
    frames = {name: each.assign(status=np.where(each.binary, "dead", "living")) for name, each in FRAMES.items()}
    dictionary = {"version": 1, "columns": {"status": {"type": "text", "levels": ["living", "dead"]}}}
    with fedfit.rehearse(frames) as sites:
        for event in ("status", "factor(status)"):
            with pytest.raises(fedfit.BadInput, match='status == "dead"'):
                sites.fit(COX.format(event), family="cox")
        named = ('status == "dead"', 'relevel(status, ref = "living")', "factor(binary)", "binary + 1")
        fits = [sites.fit(COX.format(event), family="cox") for event in named]
        fits.append(sites.fit(COX.format("status"), family="cox", dictionary=dictionary))
    assert [fit.outcome_level for fit in fits] == ["TRUE", "dead", "1", "2", "dead"]
    assert {fit.figures["n_events"] for fit in fits} == {TABLE.binary.sum()}


def test_a_labelled_event_follows_its_codes(tmp_path):
    formula, deaths = COX.format("binary"), TABLE.binary.sum()
    assert fitted(labelled(FRAMES, tmp_path, codes=(1, 2)), formula, family="cox").figures["n_events"] == deaths
    labelled(FRAMES, tmp_path)
    assert fitted(tmp_path, formula, family="cox", subset='binary == "Died"').figures["n_events"] == deaths
    against = {"version": 1, "columns": {"binary": {"type": "text", "levels": VITAL[::-1]}}}
    with pytest.raises(fedfit.BadInput, match="which rows are events"):
        fitted(tmp_path, formula, family="cox", dictionary=against)
    with pytest.raises(fedfit.BadInput, match="which rows are events"):
        fitted(labelled(FRAMES, tmp_path, codes=(9, 1)), formula, family="cox")


@pytest.mark.parametrize(
    ("column", "recoding", "note"),
    [
        ("g", {"c": "see"}, "s01 has `see` where the other sites have `c`"),
        ("binary", {0: 2}, "s01 has `2` where the other sites have `0`"),
        ("g", {"c": "a"}, None),
    ],
)
def test_a_level_coded_differently_at_one_site_gets_a_note(column, recoding, note):
    fit = fitted(FRAMES | {"s01": FRAMES["s01"].replace({column: recoding})}, f"real ~ {column} + site")
    assert [note in each for each in fit.result.notes] == ([True] if note else [])


def top_coded(frames):
    """Only the first site has any 3+."""
    births = {name: each.index % (3 if at else 4) for at, (name, each) in enumerate(frames.items())}
    return {name: each.assign(births=np.array(["0", "1", "2", "3+"])[births[name]]) for name, each in frames.items()}


@pytest.mark.parametrize("term", ["births", "factor(births)"])
@pytest.mark.parametrize("listed", [False, True])
def test_a_top_coded_count_is_a_factor(term, listed, tmp_path):
    frames = top_coded(FRAMES | {"tiny": FRAMES["s00"][:5]})
    table, levels = pooled(frames), ["0", "1", "2", "3+"]
    options = (
        {"dictionary": {"version": 1, "columns": {"births": {"type": "text", "levels": levels}}}} if listed else {}
    )
    with fedfit.rehearse(write_sites(frames, tmp_path)) as sites:
        fit = sites.fit(f"real ~ {term}", **options)
        assert sites.validate(fit, sites="s01").n == len(frames["s01"])
        assert sites.fit(f"real ~ {term}", subset='site != "s00"', **options).terms[1:] == (f"{term}1", f"{term}2")
        counts = sites.describe("births", **options)["births"].groups[0].counts
    means = table.groupby("births").real.mean()
    assert fit.terms[1:] == tuple(term + level for level in levels[1:])
    assert_allclose(estimates(fit), [means["0"], *(means[1:] - means["0"])], rtol=1e-9)
    assert counts == table.births.value_counts().to_dict()


def test_a_site_with_only_the_top_code(tmp_path):
    frames = top_coded(FRAMES)
    frames["s00"]["births"] = "3+"
    with fedfit.rehearse(write_sites(frames, tmp_path)) as sites:
        assert sites.fit("real ~ births").terms[1:] == ("births1", "births2", "births3+")
        assert "has only numbers at s01" in sites.describe("births", list_only=True).summary()
        assert sites.describe("births")["births"].groups[0].counts == pooled(frames).births.value_counts().to_dict()


def test_a_measurement_does_not_become_a_factor(tmp_path):
    frames = top_coded(FRAMES)
    frames["s01"]["births"] = frames["s01"].index % 40
    with pytest.raises(fedfit.BadInput, match="a measurement here"):
        fitted(write_sites(frames, tmp_path), "real ~ births")


def test_codes_too_long_to_tell_apart_are_refused():
    with pytest.raises(fedfit.BadInput, match="15 digits"):
        fitted({name: each.assign(h=each.h + 10**17) for name, each in FRAMES.items()}, "real ~ factor(h)")


def test_a_column_named_site_is_never_replaced():
    frames = {name: each[["positive", "binary", "x1"]].assign(site=each.g) for name, each in FRAMES.items()}
    with fedfit.rehearse(frames) as sites:
        for formula, options in [
            ("positive ~ site", {}),
            ("positive ~ .", {}),
            ("positive ~ x1", {"subset": 'site == "a"'}),
            (COX.format("binary"), {"family": "cox"}),
        ]:
            with pytest.raises(fedfit.BadInput, match="`site` of its own"):
                sites.fit(formula, **options)
        assert sites.fit("positive ~ Site + site").terms[1:] == ("Siteb", "Sitec", "sites01", "sites02")
        assert sites.fit("positive ~ . - site").terms[1:] == ("binary", "x1")
        assert sites.describe("site")["Site"].groups[0].counts == TABLE.g.value_counts().to_dict()
        assert "--by Site" in sites.describe("x1", by="site").summary()


def test_a_column_that_only_repeats_the_site_is_no_obstacle():
    named = {name: each.assign(site=name.upper()) for name, each in FRAMES.items()}
    assert fitted(named, "real ~ site").terms[1:] == ("sites01", "sites02")
    coded = {name: each.assign(site=at) for at, (name, each) in enumerate(FRAMES.items())}
    assert fitted(coded, COX.format("binary"), family="cox").n == len(TABLE)
