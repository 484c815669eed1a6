"""The short form: each kind of fault once."""

from tests.faults.campaign import FAULTS, run_campaign


def test_no_promise_is_broken(tmp_path):
    campaign, broken = run_campaign(tmp_path, len(FAULTS))
    assert not any(broken.values()), (broken, (tmp_path / "room/log").read_text())
    assert set(campaign.done) == set(FAULTS)
    assert campaign.signed
    assert campaign.graded_frames > 10
