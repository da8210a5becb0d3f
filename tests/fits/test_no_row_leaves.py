import base64
import json
import struct
from contextlib import suppress

import pytest

import fedfit
from fedfit.coordinator.hub import Hub
from tests.tables_for_fits import unlike_sites, write_sites

NUMBER = 1.2345678912345
TEXTS = ["MARKER-NAME", "MARKER-CELL", "MARKER-LEVEL", str(NUMBER)]


def test_markers_reach_no_message_and_no_file_of_the_coordinator(tmp_path, monkeypatch):
    frames = unlike_sites()
    frames = {name: each.assign(name=[f"p{i}" for i in each.index], rare=each.g) for name, each in frames.items()}
    marked = frames["s01"] = frames["s01"].astype({"x2": object})
    marked.loc[7, ["name", "x2", "rare", "x1"]] = [*TEXTS[:3], NUMBER]
    messages, deliver = [], Hub.deliver

    def overhear(hub, site, answer, *rest):
        messages.append(answer.SerializeToString())
        deliver(hub, site, answer, *rest)

    monkeypatch.setattr(Hub, "deliver", overhear)
    home = tmp_path / "home"
    with fedfit.rehearse(write_sites(frames, tmp_path / "data"), home=home) as sites:
        sites.fit("binary ~ x1 + g", family="binomial")
        for term, failure in [("x2", fedfit.BadInput), ("name", fedfit.Refused), ("rare", fedfit.Refused)]:
            with pytest.raises(failure, match=f"s01.*`{term}`"):
                sites.fit(f"real ~ {term}")

    files = [path.read_bytes() for path in home.rglob("*") if path.is_file() and home / "sites" not in path.parents]
    inline = [
        payload for line in (home / "audit/log.jsonl").read_text().splitlines() for payload in decoded(json.loads(line))
    ]
    assert len(messages) > 20
    assert any(b"binomial" in each for each in inline)
    for marker in [*(text.encode() for text in TEXTS), struct.pack("<d", NUMBER)]:
        assert not any(marker in each for each in [*messages, *files, *inline]), marker
    assert "MARKER-CELL" in (home / "sites/s01/audit/log.jsonl").read_text()


def decoded(value):
    """Every string in a log line that is base64."""
    if isinstance(value, dict):
        for each in value.values():
            yield from decoded(each)
    elif isinstance(value, str):
        with suppress(ValueError):
            yield base64.b64decode(value)
