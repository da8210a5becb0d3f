import math
from fractions import Fraction

import numpy as np
import pytest

from fedfit_common.errors import CheckFailed
from fedfit_common.trust.masks import KeyOffer, unmask
from fedfit_common.trust.rings import NARROW, WIDE

each_ring = pytest.mark.parametrize("ring", [WIDE, NARROW], ids=["wide", "narrow"])


def roster(sites):
    offers = {f"s{i}": KeyOffer() for i in range(sites)}
    return offers, {name: offer.public for name, offer in offers.items()}


def agreed(sites):
    offers, publics = roster(sites)
    return [offer.agree(name, publics, b"study") for name, offer in offers.items()]


def test_cross_products_of_badly_scaled_columns_over_fifty_sites():
    sites = agreed(50)
    for seed in range(10):
        tables = np.random.default_rng(seed).normal(size=(50, 30, 16)) * np.logspace(-6, 9, 16)
        terms = np.array([(x.T @ x).ravel() for x in tables])
        total = unmask((site.mask(x, WIDE, b"%d" % seed) for site, x in zip(sites, terms, strict=True)), WIDE)
        plain = [math.fsum(column) for column in terms.T]
        assert np.all(abs(total - plain) <= 1e-15 * abs(terms).sum(axis=0))


@each_ring
def test_encoding_is_the_nearest_twos_complement_integer(ring):
    random = np.random.default_rng(1)
    values = random.uniform(-1, 1, 3000) * 2 ** random.uniform(-ring.fraction - 3, math.log2(ring.limit), 3000)
    integers = [round(Fraction(value) * 2**ring.fraction) for value in values]
    encoded = agreed(1)[0].mask(values, ring, b"")
    assert encoded == b"".join(n.to_bytes(ring.size, "little", signed=True) for n in integers)
    assert unmask([encoded], ring).tolist() == [n / 2**ring.fraction for n in integers]


@each_ring
@pytest.mark.parametrize("length", [0, 1, 40_001])
def test_any_length(ring, length):
    values = np.random.default_rng(2).integers(-(2**40), 2**40, (length, 4)) / 1024
    parts = [site.mask(values[:, i], ring, b"") for i, site in enumerate(agreed(4))]
    assert np.array_equal(unmask(parts, ring), values.sum(axis=1))


@each_ring
def test_a_small_negative_total_of_large_terms(ring):
    parts = [site.mask(np.array([x]), ring, b"") for site, x in zip(agreed(3), [1e15, -1e15, -(2.0**-60)], strict=True)]
    assert unmask(parts, ring)[0] == -(2.0**-60)


@each_ring
def test_the_largest_values_at_the_most_sites(ring):
    values = np.nextafter(ring.limit, 0) * np.array([1, -1])
    assert np.array_equal(unmask([agreed(1)[0].mask(values, ring, b"")] * 1024, ring), 1024 * values)


@each_ring
def test_overflow_is_an_error(ring):
    for value in (np.nan, np.inf, -np.inf, 1e308, ring.limit, -ring.limit):
        with pytest.raises(OverflowError):
            agreed(2)[0].mask(np.array([0, value]), ring, b"")


@each_ring
def test_masks_fill_the_ring_and_never_repeat(ring):
    masked = np.frombuffer(agreed(3)[1].mask(np.zeros(30_000), ring, b""), np.uint8).reshape(-1, ring.size)
    assert abs(np.unpackbits(masked, axis=1).mean(axis=0) - 0.5).max() < 0.03
    assert len({row.tobytes() for row in masked}) == len(masked)


@pytest.mark.parametrize("differs", [None, "label", "context", "roster"])
def test_masks_cancel_only_where_all_agree(differs):
    offers, publics = roster(3)
    parts = []
    for name, offer in offers.items():
        odd = differs if name == "s0" else None
        # The same keys in the same order, but one under another name.
        seen = {key.replace("s2", "s3"): value for key, value in publics.items()} if odd == "roster" else publics
        pairs = offer.agree(name, seen, b"other" if odd == "context" else b"study")
        parts.append(pairs.mask(np.ones(8), WIDE, b"2" if odd == "label" else b"1"))
    total = unmask(parts, WIDE)
    assert np.all(abs(total) > 1e15) if differs else np.all(total == 3)


def test_a_label_covers_one_value_even_after_agreeing_again():
    offers, publics = roster(3)

    def mask(value):
        return offers["s0"].agree("s0", publics, b"").mask(np.array([value]), WIDE, b"1")

    assert mask(1.0) == mask(1.0)
    with pytest.raises(ValueError, match="already"):
        mask(2.0)


def test_bad_rosters_and_contributions():
    offers, publics = roster(2)
    for change in ({"s0": KeyOffer().public}, {"s1": b"short"}, {"s1": bytes(32)}):
        with pytest.raises(CheckFailed):
            offers["s0"].agree("s0", publics | change, b"")
    for parts in ([], [bytes(32), bytes(64)], [bytes(31)]):
        with pytest.raises(ValueError, match="length"):
            unmask(parts, WIDE)


def test_a_seal_opens_for_one_peer_label_and_direction():
    a, b, c = agreed(3)
    sealed = a.seal("s1", b"x", b"counts")
    assert b.unseal("s0", b"x", sealed) == b"counts"
    for site, peer, label, data in [
        (a, "s1", b"x", sealed),
        (c, "s0", b"x", sealed),
        (b, "s0", b"y", sealed),
        (b, "s9", b"x", sealed),
        (b, "s0", b"x", sealed[:-1]),
        (b, "s0", b"x", b""),
    ]:
        with pytest.raises(CheckFailed):
            site.unseal(peer, label, data)
