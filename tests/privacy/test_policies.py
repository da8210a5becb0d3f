"""The named policies, and policy files."""

import pytest

import fedfit
from fedfit_client.rules.policy import NAMED, load_policy
from fedfit_client.rules.rulebook import RULES
from fedfit_common.trust.certificates import Credentials
from fedfit_common.trust.enrolment import CREDENTIALS
from tests.privacy.people import consortium, refused, with_rare_level


def test_strict():
    with fedfit.rehearse(consortium(30, 30, 14), policy="strict") as sites:
        with refused("cells", "site c", "fewer than 5", "its policy says so"):
            sites.fit('y ~ factor(group, levels = c("p", "q", "r"))')
        assert sites.fit("y ~ group", sites="a,b").n == 60
        assert sites.fit("y ~ x").masked


def test_open_checks_nothing():
    with fedfit.rehearse(with_rare_level(3, 2, 2), policy="open") as sites:
        assert sites.fit("y ~ exp(x) + group").n == 7


def test_a_policy_file(tmp_path):
    (tmp_path / "policy.toml").write_text('min_rows = 50\nmethods = ["newton"]\nanalysts = ["operator"]')
    with fedfit.rehearse(consortium(49, 50), policy=tmp_path / "policy.toml") as sites:
        with refused("rows", "site a", "fewer than 50"):
            sites.fit("y ~ x")
        assert sites.fit("y ~ x", sites="b").n == 50


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("min_cells = 5", "`min_cells` is not a setting.*min_cell"),
        ("min_cell = 0", "whole number"),
        ("min_cell = true", "whole number"),
        ("max_share = 90", "fraction"),
        ("rows_per_column = nan", "a number"),
        ('tripwire = "no"', "true or false"),
        ('methods = "newton"', "list of names"),
        ('peers = ["a"]', "a table"),
        ('base = "lax"', "`base` must be"),
        ("min_cell =", "not valid TOML"),
    ],
)
def test_a_wrong_policy_file_is_an_error(tmp_path, text, words):
    (tmp_path / "policy.toml").write_text(text)
    with pytest.raises(fedfit.BadInput, match=words):
        load_policy("policy.toml", tmp_path)


def test_the_manual_lists_every_key_and_rule(request):
    manual = (request.config.rootpath / "docs" / "privacy.md").read_text()
    assert [key for key in vars(NAMED["standard"]) if f"| `{key}` |" not in manual] == []
    assert [rule.name for rule in RULES if f"| `{rule.name}` |" not in manual] == []


@pytest.mark.parametrize(("rule", "value"), [("methods", ["admm"]), ("analysts", ["someone"]), ("matrices", False)])
def test_limits_on_the_request(rule, value):
    with fedfit.rehearse(consortium(30), policy={rule: value}) as sites, refused(rule):
        sites.fit("y ~ x")


def test_pinned_peers(tmp_path):
    tables = consortium(30, 30, 30, 30)
    fedfit.rehearse(tables, home=tmp_path).close()
    pins = {name: Credentials.load(tmp_path / "sites" / name / CREDENTIALS).holder.fingerprint for name in "abc"}
    with fedfit.rehearse(tables, policy={"peers": pins}, home=tmp_path) as sites, refused("peers", "`d`", "--sites"):
        sites.fit("ill ~ x", family="binomial")
    with fedfit.rehearse(tables, policy={"peers": pins}, home=tmp_path) as sites:
        assert sites.fit("y ~ x", sites="a,b,c").masked
    pins["c"] = pins["a"]
    with fedfit.rehearse(tables, policy={"peers": pins}, home=tmp_path) as sites, refused("peers", "`c`"):
        sites.fit("y ~ x", sites="a,b,c")


def test_a_site_can_insist_on_masks():
    with fedfit.rehearse(consortium(30, 30, 30, 30), policy={"min_sites": 4}) as sites:
        assert sites.fit("y ~ x").masked
        for formula, options in [
            ("y ~ x", {"sites": "a,b,c"}),
            ("y ~ x", {"subset": "number < 4000"}),
            ("y ~ x", {"method": "csl"}),
            ("y ~ x + site", {}),
        ]:
            with refused("min sites"):
                sites.fit(formula, **options)
