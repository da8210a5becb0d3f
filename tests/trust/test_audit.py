import errno
import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from fedfit_common.errors import CheckFailed
from fedfit_common.trust.audit import AuditLog, read_entries, verify_log
from fedfit_common.trust.certificates import Authority


@pytest.fixture
def keeper(enrol):
    return enrol()


@pytest.fixture
def folder(tmp_path, keeper):
    """A log of five entries."""
    with closing(AuditLog(tmp_path / "audit", keeper)) as log:
        for number in range(4):
            log.append("reply", {"round": number}, {"numbers": b"123"})
    return tmp_path / "audit"


def lines_of(folder):
    return (folder / "log.jsonl").read_bytes().splitlines(keepends=True)


def rewrite(folder, lines):
    (folder / "log.jsonl").write_bytes(b"".join(lines))


def test_what_is_appended_is_read_back_across_restarts(folder, keeper):
    chance = random.Random(1)
    for _ in range(20):
        fields = {"text": "".join(chance.choices('é\n\0"\\\u2028a', k=9)), "signature": "00"}
        data = chance.randbytes(chance.choice([0, 10, 65536, 65537]))
        with closing(AuditLog(folder, keeper)) as log:
            start = log.size
            head = log.append("reply", fields, {"data": data})
        (entry,) = read_entries(folder, start)
        assert (entry.seq, entry.hash, entry.fields, entry.payload("data")) == (head.seq, head.hash, fields, data)
        assert not entry.has_payload("other")
    verified = verify_log(folder, keeper.authority, keeper.holder.fingerprint)
    assert (verified.keeper, verified.entries, verified.head, verified.torn) == (keeper.holder, 25, head, False)


def test_every_edited_byte_is_located(folder):
    chance, lines = random.Random(2), lines_of(folder)
    for number in (0, 2, 4):
        for place in range(len(lines[number])):
            edited = bytearray(lines[number])
            edited[place] ^= 1 << chance.randrange(8)
            rewrite(folder, [*lines[:number], edited, *lines[number + 1 :]])
            with pytest.raises(CheckFailed, match=rf"line {number + 1} \(seq {number + 1}\).*edited"):
                verify_log(folder)


def test_every_edited_byte_of_the_head_is_caught(folder):
    head = (folder / "head").read_bytes()
    for place in range(len(head)):
        (folder / "head").write_bytes(head[:place] + bytes([head[place] ^ 1]) + head[place + 1 :])
        with pytest.raises(CheckFailed, match="head was edited"):
            verify_log(folder)


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("1245", "line 3 .*removed"),
        ("2345", "line 1 .*removed"),
        ("13245", "line 2 .*reordered"),
        ("21345", "line 1 .*reordered"),
        ("122345", "line 3 .*repeated"),
        ("123", "line 4 .*cut off"),
        ("", "line 1 .*cut off"),
    ],
)
def test_misplaced_entries_are_located(folder, order, message):
    lines = lines_of(folder)
    rewrite(folder, [lines[int(seq) - 1] for seq in order])
    with pytest.raises(CheckFailed, match=message):
        verify_log(folder)


def test_a_tampered_tail_is_not_opened_or_repaired(folder, keeper):
    *early, last = lines_of(folder)
    for tail in (b"", last[:-9], last.replace(b"reply", b"other")):
        rewrite(folder, [*early, tail])
        with pytest.raises(CheckFailed, match="line 5"):
            AuditLog(folder, keeper)
        assert b"".join(lines_of(folder)[4:]) == tail


@pytest.mark.parametrize("name", ["head", "log.jsonl"])
def test_a_deleted_file_is_caught(folder, keeper, name):
    (folder / name).unlink()
    with pytest.raises(CheckFailed, match="deleted"):
        verify_log(folder)
    with pytest.raises(CheckFailed, match="deleted"):
        AuditLog(folder, keeper)


def test_a_log_cut_while_in_use_takes_no_more(folder, keeper):
    with closing(AuditLog(folder, keeper)) as log:
        rewrite(folder, lines_of(folder)[:3])
        with pytest.raises(CheckFailed, match="cut off"):
            log.append("reply", {})


def test_payloads_are_checked(folder, keeper):
    with closing(AuditLog(folder, keeper)) as log:
        log.append("reply", {}, {"hessian": bytes(100_000)})
    (path,) = (folder / "payloads").iterdir()
    path.write_bytes(b"other")
    with pytest.raises(CheckFailed, match=r"line 6 .*altered"):
        verify_log(folder)
    path.unlink()
    with pytest.raises(CheckFailed, match=r"line 6 .*missing"):
        verify_log(folder)


def test_a_log_belongs_to_one_key(folder, keeper, enrol, tmp_path):
    AuditLog(folder, enrol(key=keeper.key)).close()
    with pytest.raises(CheckFailed, match="another key"):
        AuditLog(folder, enrol())
    with pytest.raises(CheckFailed, match="signed by the key"):
        verify_log(folder, fingerprint=enrol().holder.fingerprint)
    with pytest.raises(CheckFailed, match="not issued"):
        verify_log(folder, Authority.open(tmp_path / "other").certificate)


@pytest.mark.parametrize("torn", [b"{", b'{"seq":6,' + b"x" * 50_000, bytes(40) + b'"}\n'], ids=len)
def test_a_torn_write_is_reported_then_recovered(folder, keeper, torn):
    rewrite(folder, [*lines_of(folder), torn])
    assert verify_log(folder).torn
    assert len(list(read_entries(folder))) == 5
    AuditLog(folder, keeper).close()
    assert not verify_log(folder).torn
    *_, last = read_entries(folder)
    assert (last.seq, last.event, last.fields["discarded_bytes"]) == (6, "recovered", len(torn))


def test_a_head_left_behind_by_a_crash_catches_up(folder, keeper):
    stale = (folder / "head").read_bytes()
    with closing(AuditLog(folder, keeper)) as log:
        log.append("a", {})
        log.append("b", {})
    (folder / "head").write_bytes(stale)
    assert verify_log(folder).entries == 7
    AuditLog(folder, keeper).close()
    assert verify_log(folder).head.seq == 7


@pytest.mark.parametrize("files_written", range(3))
def test_a_crash_during_creation(tmp_path, keeper, monkeypatch, files_written):
    real, left = os.replace, iter(range(files_written))

    def replace(source, target):
        next(left)
        real(source, target)

    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(os, "replace", replace)
        AuditLog(tmp_path / "new", keeper)
    AuditLog(tmp_path / "new", keeper).close()
    assert verify_log(tmp_path / "new").head.seq == 1


def test_a_full_disk_leaves_the_log_usable(folder, keeper, monkeypatch):
    real = os.pwrite

    def full(descriptor, data, offset):
        real(descriptor, data[:50], offset)
        raise OSError(errno.ENOSPC, "No space left on device")

    before = lines_of(folder)
    with closing(AuditLog(folder, keeper)) as log:
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr(os, "pwrite", full)
            log.append("lost", {})
        assert lines_of(folder) == before
        assert log.append("kept", {}).seq == 6
    assert verify_log(folder).entries == 6


def test_writers_and_a_verifier_at_once(folder, keeper):
    with closing(AuditLog(folder, keeper)) as a, closing(AuditLog(folder, keeper)) as b, ThreadPoolExecutor(4) as pool:
        appends = [pool.submit(log.append, "reply", {}) for log in [a, b] * 100]
        while not appends[-1].done():
            assert not verify_log(folder).torn
        assert sorted(append.result().seq for append in appends) == list(range(6, 206))
    assert verify_log(folder).entries == 205
