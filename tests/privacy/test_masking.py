"""What the coordinator can and cannot make of the replies of real sites."""

import numpy as np
import pytest

import fedfit
from fedfit_common.trust.masks import unmask
from fedfit_common.trust.rings import WIDE
from fedfit_common.wire import ENCODING_PLAIN
from tests.privacy.people import consortium, refused


def first_sums(passed):
    """Each site's reply to the summary, whose first number is its rows."""
    return [reply.values for _, request, reply in passed if request.round == 2 and reply.HasField("values")]


def test_only_the_whole_total_can_be_read(tap):
    passed = tap()
    with fedfit.rehearse(consortium(30, 40, 50)) as sites:
        sites.fit("y ~ x")
    replies = first_sums(passed)
    assert 120 in unmask(replies, WIDE)
    for part in (replies[:1], replies[1:]):
        assert np.abs(unmask(part, WIDE)).min() > 1e20


def other_request(request):
    request.compute.statistic.summary.SetInParent()
    request.compute.quantities.reverse()


def test_sites_sent_different_things_give_no_usable_total(tap):
    passed = tap(lambda site, sent: site == "a" and sent.request.round == 2 and other_request(sent.request))
    with fedfit.rehearse(consortium(30, 40, 50, 60)) as sites, pytest.raises(fedfit.FedfitError):
        sites.fit("y ~ x")
    assert len(first_sums(passed)) == 4
    assert np.abs(unmask(first_sums(passed), WIDE)).min() > 1e20


def test_a_roster_with_a_site_left_out_is_not_answered(tap):
    passed = tap(lambda site, sent: sent.request.agreement.peers and sent.request.agreement.peers.pop())
    with fedfit.rehearse(consortium(30, 40, 50, 60)) as sites, pytest.raises(fedfit.BadInput, match="roster"):
        sites.fit("y ~ x")
    assert first_sums(passed) == []


def test_a_site_will_not_answer_in_the_clear_what_it_accepted_as_masked(tap):
    def unmasked(site, envelope):
        if envelope.request.HasField("compute"):
            envelope.request.compute.encoding = ENCODING_PLAIN

    passed = tap(unmasked)
    with fedfit.rehearse(consortium(30, 40, 50)) as sites, refused("masks"):
        sites.fit("y ~ x")
    assert first_sums(passed) == []


def test_values_too_large_to_mask_are_an_error():
    tables = {name: table.assign(x=table.x * 1e60) for name, table in consortium(30, 40, 5).items()}
    with fedfit.rehearse(tables) as sites, pytest.raises(fedfit.BadInput, match="Rescale"):
        sites.fit("y ~ x")
