import pytest

from fedfit_common.errors import BadInput
from fedfit_common.files import is_locked, lock_home, printable, write_private


def test_private_files_and_their_new_parents(tmp_path):
    path = tmp_path / "a" / "b" / "file"
    write_private(path, b"one")
    write_private(path, b"two")
    assert path.read_bytes() == b"two"
    assert [p.stat().st_mode & 0o777 for p in (path, path.parent, path.parent.parent)] == [0o600, 0o700, 0o700]
    assert list(path.parent.iterdir()) == [path]


def test_a_home_has_one_holder(tmp_path):
    assert not is_locked(tmp_path)
    with lock_home(tmp_path, "a site"):
        assert is_locked(tmp_path)
        with pytest.raises(BadInput, match="a site"):
            lock_home(tmp_path, "a site")
    assert not is_locked(tmp_path)


def test_printable():
    assert printable("Zürich\n\x1b[2J\r\u202e\x9b") == "Zürich\n\\x1b[2J\\r\\u202e\\x9b"
