import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frames():
    rng = np.random.default_rng(8)
    return {
        site: pd.DataFrame(
            {
                "age": rng.integers(30, 90, n),
                "cost": np.where(rng.random(n) < 0.15, np.nan, rng.lognormal(7, 0.6, n)),
                "arm": rng.choice(["placebo", "drug"], n),
                "grade": rng.choice([1, 2, 3], n),
                "died": rng.integers(0, 2, n),
            }
        )
        for site, n in {"a": 150, "b": 120, "c": 100}.items()
    }


@pytest.fixture
def folder(frames, tmp_path):
    def write():
        (tmp_path / "sites").mkdir()
        for site, frame in frames.items():
            frame.to_csv(tmp_path / "sites" / f"{site}.csv", index=False)
        return tmp_path / "sites"

    return write
