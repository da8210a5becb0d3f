"""Anderson mixing: the combination of recent iterates whose residuals most nearly cancel."""

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.maths.linear import solve


class Anderson:
    """Sees only inner products of residuals, so the iterates themselves can stay at the sites."""

    def __init__(self, memory: int) -> None:
        self._memory, self._products, self._mixed = memory, np.zeros((0, 0)), False

    @property
    def kept(self) -> int:
        """How many old iterates the next one joins."""
        return len(self._products)

    def forget(self) -> None:
        self._products, self._mixed = np.zeros((0, 0)), False

    def mixture(self, products: Floats) -> Floats:
        """Weights for the kept iterates and the new one, given the new residual's products with theirs and itself."""
        Q = np.zeros((len(products),) * 2)
        Q[:-1, :-1], Q[-1], Q[:, -1] = self._products, products, products
        if self._mixed and Q[-1, -1] > Q[-2, -2]:  # mixing made things worse, so go back to the plain update before
            self.forget()
            return np.eye(1, len(Q), len(Q) - 2).ravel()
        if not Q[-1, -1] > 0:
            self.forget()
            return np.eye(1, len(Q), len(Q) - 1).ravel()
        scale = 1 / np.sqrt(np.diag(Q))
        weights = scale * solve(Q * np.outer(scale, scale) + 1e-10 * np.eye(len(Q)), scale)
        oldest = max(len(Q) - self._memory, 0)
        self._products, self._mixed = Q[oldest:, oldest:], len(Q) > 1
        return np.asarray(weights / weights.sum())
