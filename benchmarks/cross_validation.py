"""A logistic lasso on 4 sites of 5,000 rows and 500 columns: a path of 50 lambdas, and its 5-fold cross-validation.

Both run through a rehearsal under the standard policy, so with TLS, masks, the gate and audit logs.
"""

import time

import numpy as np
import pyarrow as pa

import fedfit

SITES, ROWS, COLUMNS = 4, 5000, 500
TRUTH = np.zeros(COLUMNS)
TRUTH[::50] = 0.5 * (-1.0) ** np.arange(10)


def table(site: int) -> pa.Table:
    random = np.random.default_rng([2, site])
    x = random.standard_normal((COLUMNS, ROWS))
    for j in range(1, COLUMNS):
        x[j] = 0.5 * x[j - 1] + 0.75**0.5 * x[j]
    y = random.random(ROWS) < 1 / (1 + np.exp(0.5 - TRUTH @ x))
    return pa.table({"y": y.astype(float)} | {f"x{j + 1}": column for j, column in enumerate(x)})


def main() -> None:
    with fedfit.rehearse({f"site{site}": table(site) for site in range(SITES)}) as consortium:
        print("lambda  rounds      MB  seconds  CPU seconds  non-zero  true terms kept")
        for choice in ("path", "cv"):
            began, used = time.perf_counter(), time.process_time()
            fit = consortium.fit("y ~ .", family="binomial", penalty="lasso", lambda_=choice)
            seconds, cpu = time.perf_counter() - began, time.process_time() - used
            kept = np.array([each.estimate != 0 for each in fit.coefficients[1:]])
            print(
                f"{choice:6}  {fit.rounds:6}  {fit.bytes / 1e6:6.1f}  {seconds:7.2f}  {cpu:11.2f}  {kept.sum():8}  "
                f"{kept[TRUTH != 0].sum():15}"
            )


if __name__ == "__main__":
    main()
