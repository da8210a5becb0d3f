"""Made-up sites of unequal size, whose patients have several visits. Patients' numbers repeat between sites."""

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.tables_for_fits import pooled


def visits(seed=0, patients=(70, 45, 30, 25), rows=(3, 4, 5), between_sites=0.6, slopes=0.3):
    rng, sites = np.random.default_rng(seed), {}
    for index, count in enumerate(patients):
        id = np.repeat(range(count), np.resize(rows, count))
        frame = pd.DataFrame({"id": id, "x": rng.normal(0.3 * index, 1 + 0.2 * index, len(id))})
        frame["time"], frame["arm"] = frame.groupby("id").cumcount(), rng.choice(["a", "b"], count)[id]
        eta = 0.5 * frame.x + 0.4 * (frame.arm == "b") - 0.1 * frame.time + rng.normal(0, between_sites)
        eta += rng.normal(0, 0.8, count)[id] + rng.normal(0, slopes, count)[id] * frame.time
        sites[f"s{index}"] = frame.assign(
            y=10 + eta + rng.standard_normal(len(id)),
            ill=1 * (rng.random(len(id)) < expit(eta - 0.5)),
            count=rng.poisson(np.exp(eta / 2)),
            positive=rng.gamma(4, np.exp(eta / 4) / 4),
        ).sample(frac=1, random_state=seed)
    return sites


def all_rows(sites):
    rows = pooled(sites)
    return rows.assign(patient=pd.factorize(rows.site + " " + rows.id.astype(str))[0])
