"""Writes the example sites. Every row is simulated; the three hospitals differ in size, patients and risk."""

import csv
from pathlib import Path

import numpy as np

# Rows, mean age, share of smokers, and the site's own effect on the log odds of death.
SITES = {"north": (420, 61, 0.25, 0.0), "south": (310, 66, 0.35, 0.4), "east": (180, 57, 0.30, -0.3)}

rng = np.random.default_rng(2027)
for site, (n, mean_age, smokers, effect) in SITES.items():
    age = np.clip(rng.normal(mean_age, 10, n), 25, 95).round()
    male, smoker = rng.random(n) < 0.52, rng.random(n) < smokers
    stage = rng.choice(3, n, p=[0.45, 0.35, 0.2])
    bmi = rng.normal(27, 4, n).round(1)
    risk = effect + 0.05 * (age - 62) + 0.3 * male + 0.6 * smoker + 0.55 * stage
    years = rng.uniform(0.5, 5, n).round(2)
    columns = {
        "died": (rng.random(n) < 1 / (1 + np.exp(1.7 - risk))).astype(int),
        "age": age.astype(int),
        "sex": np.where(male, "male", "female"),
        "smoker": np.where(smoker, "yes", "no"),
        "stage": np.array(["I", "II", "III"])[stage],
        "bmi": np.where(rng.random(n) < 0.06, "", bmi.astype(str)),
        "sbp": (95 + 0.45 * age + 0.4 * bmi + 3 * male + rng.normal(0, 12, n)).round().astype(int),
        "visits": rng.poisson(years * np.exp(0.3 + 0.3 * risk)),
        "years": years,
        "cost": rng.gamma(3, np.exp(7 + 0.25 * risk) / 3).round(2),
    }
    with open(Path(__file__).parent / "sites" / f"{site}.csv", "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([list(columns), *zip(*columns.values(), strict=True)])
