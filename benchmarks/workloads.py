"""Generated tables for the speed benchmarks: four sites, one Parquet file each."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

# Rows at each site, and columns.
SHAPES = {"S": (2_500, 10), "L": (250_000, 50), "P": (5_000, 500), "Q": (7_500, 100), "tiny": (50, 1)}
TAU = 0.3


def columns(rng, rows, count):
    x = rng.standard_normal((count, rows))
    for j in range(1, count):
        x[j] = (x[j - 1] + np.sqrt(3) * x[j]) / 2
    return x


def outcome(name, x, rng):
    count, rows = x.shape
    if name == "Q":
        from scipy.special import ndtr

        return x[[5, 11, 14, 19]].sum(axis=0) + 0.7 * ndtr(x[0]) * rng.standard_normal(rows)
    signs = np.resize([1.0, -1.0], count)
    eta = signs[:10] @ x[::50] / 2 if name == "P" else signs * np.linspace(0.4, 2, count) @ x / np.sqrt(count)
    return (rng.logistic(size=rows) < eta - 0.5).astype(float)


def write(name, root):
    folder = Path(root) / name
    if not folder.exists():
        folder.mkdir(parents=True)
        for site in range(4):
            rng = np.random.default_rng([len(name), ord(name[0]), site])
            x = columns(rng, *SHAPES[name])
            table = pa.table({"y": outcome(name, x, rng)} | {f"x{j + 1}": each for j, each in enumerate(x)})
            pq.write_table(table, folder / f"site{site}.parquet", use_dictionary=False)
    return folder


def load(*paths):
    """X in column order, with a first column of ones, and y."""
    files = [pq.ParquetFile(path) for path in paths]
    names = files[0].schema_arrow.names
    X = np.empty((sum(each.metadata.num_rows for each in files), len(names)), order="F")
    for place, name in enumerate(names):
        np.concatenate([each.read([name])[0].to_numpy() for each in files], out=X[:, place])
    y, X[:, 0] = X[:, 0].copy(), 1
    return X, y
