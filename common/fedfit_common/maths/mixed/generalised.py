"""A site's part of a binomial or Poisson mixed model's deviance, and its gradient.

With A = Z Lambda, weights w and H = I + A'diag(w)A, Laplace's approximation at the modes u is
D = deviance(y | u) + u'u + log det H. Adaptive quadrature replaces the first two terms.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from fedfit_common.columns import Floats
from fedfit_common.errors import TooFar
from fedfit_common.maths.descent import line_search
from fedfit_common.maths.grouped import Groups, by_group, inverses, products
from fedfit_common.maths.loss import Derivatives, Loss
from fedfit_common.maths.mixed.structure import Structure

STEP, TOLERANCE = 1e-6, 1e-10
MOST_STEPS = 100
# In the linear predictor. From far below a count, Newton's step would overflow.
LONGEST_STEP = 5.0


class GroupedRows(NamedTuple):
    """All the site's rows: the fixed columns, and those of the inner and the outer level."""

    X: Floats
    Z: Floats
    S: Floats
    y: Floats
    weight: Floats
    offset: Floats
    groups: Groups
    group_count: int


def derivatives(
    rows: GroupedRows, loss: Loss, structure: Structure, point: Floats, nodes: int
) -> tuple[float, Floats, Floats]:
    """D, its gradient, and forward differences of that. A point is the coefficients, then theta."""
    with np.errstate(all="ignore"):  # the tripwire checks that D is finite
        D, gradient, modes = _Integral(rows, loss, structure, point).value(nodes)
        moved = (_Integral(rows, loss, structure, point + step) for step in STEP * np.eye(len(point)))
        hessian = np.array([each.value(nodes, modes)[1] - gradient for each in moved]) / STEP
    return D, gradient, (hessian + hessian.T) / 2


class _Effects:
    """A, for a vector u that holds the groups' effects and then the site's."""

    def __init__(self, rows: GroupedRows, inner_factor: Floats, outer_factor: Floats) -> None:
        self.inner, self.outer = inner_factor.T @ rows.Z, outer_factor.T @ rows.S
        self._groups, self._count = rows.groups, rows.group_count
        self.size = len(self.inner) * self._count + len(self.outer)

    def split(self, u: Floats) -> tuple[Floats, Floats]:
        inner, outer = np.split(u, [self.size - len(self.outer)])
        return inner.reshape(-1, self._count), outer

    def by_group(self, values: Floats) -> Floats:
        return by_group(self._groups, values, self._count)

    def by_row(self, values: Floats) -> Floats:
        return values.take(self._groups, axis=-1)

    def times(self, u: Floats) -> Floats:
        inner, outer = self.split(u)
        return np.asarray((self.inner * self.by_row(inner)).sum(axis=0) + outer @ self.outer)

    def cross(self, values: Floats) -> Floats:
        return np.append(self.by_group(self.inner * values), self.outer @ values)


class _Curvature:
    """H, which is block diagonal over the groups but for the site's rows and columns."""

    def __init__(self, A: _Effects, w: Floats) -> None:
        self._A, weighted = A, A.inner * w
        self.inner, log_det = inverses(np.eye(len(weighted))[..., None] + A.by_group(weighted[:, None] * A.inner))
        across = A.by_group(weighted[:, None] * A.outer)
        self._F = products(self.inner, across)
        schur = np.eye(len(A.outer)) + (A.outer * w) @ A.outer.T - np.einsum("ijg,ikg->jk", across, self._F)
        outer, outer_log_det = inverses(schur[..., None])
        self._outer, self.log_det = outer[..., 0], log_det + outer_log_det

    def solve(self, right: Floats) -> Floats:
        inner, outer = self._A.split(right)
        outer = self._outer @ (outer - np.einsum("ijg,ig->j", self._F, inner))
        return np.append((self.inner * inner).sum(axis=1) - np.einsum("ijg,j->ig", self._F, outer), outer)

    def solve_rows(self) -> tuple[Floats, Floats]:
        """H^-1 a for each row a of A: the entries of its own group, and of the site."""
        A, F = self._A, self._A.by_row(self._F)
        outer = self._outer @ (A.outer - np.einsum("ijn,in->jn", F, A.inner))
        return (A.by_row(self.inner) * A.inner).sum(axis=1) - np.einsum("ijn,jn->in", F, outer), outer


class _Nodes(NamedTuple):
    """What the integral over each group's effects gives, beside log det H."""

    deviance: float
    # For each row, the posterior means of its residual, and of that times its group's effects.
    residual: Floats
    moment: Floats
    # The deviance's derivative in the modes, and for each row the multiplier of its group's log det H.
    pull: Floats | float = 0.0
    stretch: Floats | float = 1.0


class _Integral:
    def __init__(self, rows: GroupedRows, loss: Loss, structure: Structure, point: Floats) -> None:
        b, theta = np.split(point, [len(rows.X)])
        self._rows, self._loss, self._structure = rows, loss, structure
        self._fixed, self._A = b @ rows.X + rows.offset, _Effects(rows, *structure.factors(theta))

    def value(self, nodes: int, start: Floats | None = None) -> tuple[float, Floats, Floats]:
        """D, its gradient and the modes."""
        rows, A = self._rows, self._A
        u, deviance, at, H, step = self._modes(np.zeros(A.size) if start is None else start)
        w, u = rows.weight * at.curvature, u + step
        r = -rows.weight * at.slope - w * A.times(step)
        inner, outer = A.split(u)
        found = _Nodes(deviance, r, r * A.by_row(inner)) if nodes == 1 else self._quadrature(u, H, nodes)

        # The modes move too. One solve, for v, carries that into every parameter's derivative.
        inner_rows, outer_rows = H.solve_rows()
        leverage = (A.inner * inner_rows).sum(axis=0) + (A.outer * outer_rows).sum(axis=0)
        by_log_det = found.stretch * leverage * rows.weight * self._loss.curvature_slope(rows.y, at)
        v = H.solve(A.cross(by_log_det) + found.pull)
        by_eta, (inner_v, outer_v) = by_log_det - w * A.times(v), A.split(v)
        by_inner = by_eta * A.by_row(inner) - 2 * found.moment + r * A.by_row(inner_v)
        by_inner += 2 * found.stretch * w * inner_rows
        by_outer = np.outer(outer, by_eta - 2 * r) + np.outer(outer_v, r) + 2 * w * outer_rows
        by_theta = self._structure.pack(rows.Z @ by_inner.T, rows.S @ by_outer.T)
        return found.deviance + H.log_det, np.append(rows.X @ (by_eta - 2 * found.residual), by_theta), u

    def _modes(self, u: Floats) -> tuple[Floats, float, Derivatives, _Curvature, Floats]:
        """By Newton's method. The last step is too short to matter to H, and is left to take."""
        rows, A, last = self._rows, self._A, np.inf
        deviance, at = self._penalised(u)
        for _ in range(MOST_STEPS):
            H = _Curvature(A, rows.weight * at.curvature)
            step = H.solve(-A.cross(rows.weight * at.slope) - u)
            if not np.isfinite(size := np.abs(step).max()):
                break
            if size < TOLERANCE or last / 2 < size < 1e-7:
                return u, deviance, at, H, step
            if size > 1e-3:
                step /= max(np.abs(A.times(step)).max() / LONGEST_STEP, 1)
            u, (deviance, at) = line_search(self._penalised, u, step, partial(_is_no_worse, deviance))
            last = size
        raise TooFar(undefined=True)

    def _penalised(self, u: Floats) -> tuple[float, Derivatives]:
        at = self._loss.derivatives(self._rows.y, self._fixed + self._A.times(u))
        return float(2 * self._rows.weight @ at.value + u @ u), at

    def _quadrature(self, u: Floats, H: _Curvature, nodes: int) -> _Nodes:
        """For one effect in each group, at the nodes t = u + s z, with s = H^-1/2."""
        rows, A, s = self._rows, self._A, np.sqrt(H.inner[0, 0])
        z, weights = hermegauss(nodes)
        t = u + s * z[:, None]
        logs, r = (np.log(weights / weights.sum()) + z**2 / 2)[:, None] - t**2 / 2, np.empty((nodes, len(rows.y)))
        for k in range(nodes):
            at = self._loss.derivatives(rows.y, self._fixed + A.times(t[k]))
            logs[k] -= A.by_group(rows.weight * at.value)
            r[k] = -rows.weight * at.slope
        log_likelihood = np.logaddexp.reduce(logs)
        posterior = np.exp(logs - log_likelihood)
        slopes = posterior * (A.by_group(A.inner * r) - t)
        residual, moment = ((A.by_row(each) * r).sum(axis=0) for each in (posterior, posterior * t))
        stretch = A.by_row(1 + s * (z @ slopes))
        return _Nodes(-2 * float(log_likelihood.sum()), residual, moment, -2 * slopes.sum(axis=0), stretch)


def _is_no_worse(deviance: float, trial: tuple[float, Derivatives]) -> bool:
    return trial[0] <= deviance + 1e-10 * (1 + abs(deviance))
