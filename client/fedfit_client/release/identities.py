"""Rows by content, so that the ledger still knows them after a table is refreshed or reordered."""

import hashlib
import hmac
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fedfit_client.design.cohort import Bits
from fedfit_client.release.evidence import Term
from fedfit_client.release.rules import Breach
from fedfit_client.tables import Table
from fedfit_client.tables.hashing import Hashes
from fedfit_common.files import write_private


@dataclass(frozen=True)
class Identities:
    """Where a table's rows stand among all the rows that it has ever held."""

    # Differs whenever the content does, and says nothing else about it.
    version: str
    places: NDArray[np.intp] | None

    def translate(self, bits: Bits) -> Bits:
        if self.places is not None:
            chosen = np.zeros(self.places.max(initial=0) + 1, bool)
            chosen[self.places] = np.unpackbits(bits, count=len(self.places))
            bits = np.packbits(chosen)
        return np.frombuffer(bits.tobytes().rstrip(b"\0"), np.uint8)


def identify(table: Table, served: Sequence[str], name: str, folder: Path) -> Identities:
    """The file is a JSON line, then a little-endian 64-bit hash of every row that the table has held."""
    path = folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.rows"
    if path.exists():
        with path.open("rb") as file:
            header, stored = json.loads(file.readline()), file.read()
    else:  # the first columns served stay the identity, so that adding one does not make every row new
        header, stored = {"format": 1, "columns": list(served), "secret": os.urandom(16).hex()}, b""
    if lost := [column for column in header["columns"] if table.find(column) is None]:
        reason = "the table has lost a column by which the ledger knows its rows"
        remedy = "the site's operator can restore it, or serve the table under a new name"
        raise Breach("ledger", Term(lost[0], frozenset()), reason, remedy, from_data=False)

    known = np.frombuffer(stored, "<u8")
    hashes = _hash_rows(table, header["columns"])
    # A column served later can change which rows a study uses, and one version must always mean the same rows.
    whole = hashes if set(served) <= set(header["columns"]) else _hash_rows(table, [*header["columns"], *served])
    content = f"{len(whole)} {whole.sum()}".encode()
    version = hmac.new(bytes.fromhex(header["secret"]), content, "sha256").hexdigest()[:16]
    places, fresh = None, hashes[len(known) :]
    if not np.array_equal(known[: len(hashes)], hashes[: len(known)]):
        places = _match(known, hashes)
        fresh = hashes[places < 0]
        places[places < 0] = len(known) + np.arange(len(fresh))
    if len(fresh):
        write_private(path, json.dumps(header).encode(), b"\n", stored, fresh.astype("<u8", copy=False).data)
    return Identities(version, places)


def _hash_rows(table: Table, columns: Sequence[str]) -> Hashes:
    hashes = np.empty(table.rows, np.uint64)
    for part in table.parts:
        hashes[part.start : part.start + part.rows] = part.fingerprints(columns)
    return hashes


def _match(known: Hashes, hashes: Hashes) -> NDArray[np.intp]:
    """Each row's place among the known, or -1. The n-th copy of a row is matched with its n-th known copy."""
    known_order, order = np.argsort(known, kind="stable"), np.argsort(hashes, kind="stable")
    old, new = known[known_order], hashes[order]
    at = np.searchsorted(old, new) + np.arange(len(new)) - np.searchsorted(new, new)
    found = at < np.searchsorted(old, new, "right")
    places = np.full(len(new), -1, np.intp)
    places[order[found]] = known_order[at[found]]
    return places
