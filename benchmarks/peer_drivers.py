"""The peers' side of benchmarks/peers.py, run in their own environments. Each prints one line of JSON."""

import json
import socket
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from workloads import TAU, load

REPEATS = 5


def best_of(fit, repeats=2):
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        estimates = fit()
        seconds.append(time.perf_counter() - began)
    return {"seconds": min(seconds), "estimates": np.asarray(estimates).tolist()}


def pooled(folder):
    X, y = load(*sorted(Path(folder).glob("*.parquet")))
    return X[:, 1:], y


def glum(folder, tolerance):
    from glum import GeneralizedLinearRegressor

    X, y = pooled(folder)

    def fit():
        model = GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=float(tolerance)).fit(X, y)
        model.std_errors(X, y, robust=False, expected_information=True, dispersion=1)
        return [model.intercept_, *model.coef_]

    return best_of(fit)


def glum_factors(folder):
    import pandas as pd
    from glum import GeneralizedLinearRegressor

    X = pd.concat(map(pd.read_parquet, sorted(Path(folder).glob("*.parquet"))), ignore_index=True)
    y, X = X.pop("late"), X.astype(str).astype("category")

    def fit():
        model = GeneralizedLinearRegressor(family="binomial", alpha=0, drop_first=True, gradient_tol=1e-8).fit(X, y)
        model.std_errors(X, y, robust=False, expected_information=True, dispersion=1)
        return [model.intercept_, *model.coef_]

    return best_of(fit, 1)


def _path(folder, lambdas, solve, repeats):
    """fedfit penalises standardised columns, so the peers are given those."""
    X, y = pooled(folder)
    centre, scale = X.mean(axis=0), X.std(axis=0)
    Z, lambdas = np.asfortranarray((X - centre) / scale), np.array(json.loads(lambdas))
    timed = best_of(lambda: solve(Z, y, lambdas), repeats)
    path = np.array(timed["estimates"])
    slopes = path[:, 1:] / scale
    return timed | {"estimates": np.column_stack([path[:, 0] - slopes @ centre, slopes]).tolist()}


def adelie_path(folder, lambdas, tolerance):
    import adelie

    def solve(Z, y, lambdas):
        options = {"early_exit": False, "progress_bar": False, "tol": float(tolerance), "irls_tol": float(tolerance)}
        state = adelie.grpnet(Z, adelie.glm.binomial(y), lmda_path=lambdas, **options)
        return np.column_stack([state.intercepts, state.betas.toarray()])

    return _path(folder, lambdas, solve, 2)


def glum_path(folder, lambdas, tolerance):
    from glum import GeneralizedLinearRegressor

    def solve(Z, y, lambdas):
        options = {"l1_ratio": 1, "alpha_search": True, "gradient_tol": float(tolerance)}
        model = GeneralizedLinearRegressor(family="binomial", alpha=list(lambdas), **options).fit(Z, y)
        return np.column_stack([model.intercept_path_, model.coef_path_])

    return _path(folder, lambdas, solve, 1)


def quantreg(folder):
    from statsmodels.regression.quantile_regression import QuantReg

    X, y = pooled(folder)
    X = np.column_stack([np.ones(len(y)), X])
    return best_of(lambda: QuantReg(y, X).fit(TAU).params, 2)


def flower_site(port, path):
    from flwr.client import Client, start_client
    from flwr.common import Code, FitRes, Parameters, Status

    X, y = load(path)

    class Site(Client):
        def fit(self, ins):
            b = np.frombuffer(ins.parameters.tensors[0])
            sums = np.zeros((len(b) + 1, len(b)))
            for rows in (slice(at, at + 2048) for at in range(0, len(y) if len(b) else 0, 2048)):
                mean = 1 / (1 + np.exp(-X[rows] @ b))
                scaled = X[rows] * np.sqrt(mean * (1 - mean))[:, None]
                sums[0] += (y[rows] - mean) @ X[rows]
                sums[1:] += scaled.T @ scaled
            return FitRes(Status(Code.OK, ""), Parameters([sums.tobytes()], "raw"), 1, {})

    start_client(server_address=f"127.0.0.1:{port}", client=Site(), insecure=True)


def flower(folder, launched):
    """Newton on Flower's direct gRPC mode: no TLS, masks, log or standard errors."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    paths = sorted(Path(folder).glob("*.parquet"))
    import pyarrow.parquet as pq
    from flwr.common import FitIns, Parameters
    from flwr.server import Server, SimpleClientManager, start_server
    from flwr.server.history import History
    from flwr.server.server import fit_clients

    p, found, sites = len(pq.read_schema(paths[0])), {}, []

    class Newton(Server):
        def fit(self, num_rounds, timeout):
            sites.extend(
                subprocess.Popen([sys.executable, __file__, "flower_site", str(port), each], stdout=subprocess.DEVNULL)
                for each in paths
            )
            clients = self.client_manager().sample(len(paths), len(paths))

            def total(b):
                ins = FitIns(Parameters([b.tobytes()], "raw"), {})
                replies, _ = fit_clients([(each, ins) for each in clients], len(paths), None, 0)
                return sum(np.frombuffer(reply.parameters.tensors[0]) for _, reply in replies)

            def fit():
                b, step = np.zeros(p), np.ones(p)
                while np.abs(step).max() > 5e-4:  # what is left is then below 1e-6
                    sums = total(b)
                    b = b + (step := np.linalg.solve(sums[p:].reshape(p, p), sums[:p]))
                return b

            fit()
            found["cold_seconds"] = time.time() - float(launched)
            found.update(best_of(fit, REPEATS))
            found["round_seconds"] = best_of(lambda: [len(total(np.zeros(0))) for _ in range(100)])["seconds"] / 100
            return History(), 0.0

    start_server(server_address=f"127.0.0.1:{port}", server=Newton(client_manager=SimpleClientManager()))
    for site in sites:
        site.wait()
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
