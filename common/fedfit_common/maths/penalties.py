"""Penalties on standardised coefficients. Lambda and alpha mean what they mean in glmnet."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fedfit_common.columns import Floats
from fedfit_common.errors import BadInput
from fedfit_common.maths.linear import solve
from fedfit_common.maths.sparse_quadratic import minimise_quadratic
from fedfit_common.wire import decode, encode
from fedfit_common.wire.v1 import penalty_pb2

PENALTIES = ("lasso", "ridge", "elastic-net", "scad", "mcp")
SCAD, MCP = 3.7, 3.0
MOST_REWEIGHTINGS = 200


@dataclass(frozen=True)
class Penalty:
    """False if there is none."""

    kind: str = ""
    strength: float = 0.0
    alpha: float = 1.0
    # Each coefficient's share of the penalty: 0 for a free one.
    factors: Floats = field(default_factory=lambda: np.zeros(1))
    # The penalty is s P(b / s) for this s, which frees it of the outcome's units. glmnet treats a gaussian ridge so.
    ridge_scale: float = 1.0

    def __bool__(self) -> bool:
        return bool(self.kind)

    @property
    def convex(self) -> bool:
        return self.kind not in ("scad", "mcp")

    @property
    def ridge(self) -> Floats:
        return self.strength * (1 - self.alpha) / self.ridge_scale * self.factors

    def slopes(self, b: Floats) -> Floats:
        """The derivative in each |b_l|, without the ridge."""
        size, lam = np.abs(b) / self.ridge_scale, self.strength
        if self.kind == "scad":
            return np.asarray(self.factors * np.clip((SCAD * lam - size) / (SCAD - 1), 0, lam))
        if self.kind == "mcp":
            return np.asarray(self.factors * np.maximum(lam - size / MCP, 0))
        return np.broadcast_to(lam * self.alpha * self.factors, b.shape)

    def value(self, b: Floats) -> float:
        size, lam = np.abs(b) / self.ridge_scale, self.strength
        if self.kind == "scad":
            size = np.minimum(size, SCAD * lam)
            each = lam * size - np.maximum(size - lam, 0) ** 2 / (2 * (SCAD - 1))
        elif self.kind == "mcp":
            size = np.minimum(size, MCP * lam)
            each = lam * size - size**2 / (2 * MCP)
        else:
            each = lam * self.alpha * size
        return float(np.sum(self.factors * self.ridge_scale * each + self.ridge * b**2 / 2))

    def linearised(self, b: Floats) -> Penalty:
        """The convex penalty that touches this one at b."""
        if self.convex or not self.strength:
            return self
        return replace(self, kind="lasso", factors=self.slopes(b) / self.strength)

    def same_weights(self, other: Penalty, tolerance: float) -> bool:
        return bool(np.abs(self.factors - other.factors).max() <= tolerance)

    def minimise(
        self,
        curvature: Floats,
        gradient: Floats,
        b: Floats,
        guess: Floats | None = None,
        largest_support: float = math.inf,
    ) -> Floats:
        """The c that minimises g'(c - b) + (c - b)' M (c - b) / 2 + penalty(c).

        For SCAD and MCP it is a stationary point, reached from b. A guess only saves time.
        """
        if not self:
            return b - solve(curvature, gradient)
        c, convex, target = b if guess is None else guess, self.linearised(b), curvature @ b - gradient
        for _ in range(MOST_REWEIGHTINGS):
            c = minimise_quadratic(curvature, target, convex.slopes(c), self.ridge, c, largest_support)
            previous, convex = convex, self.linearised(c)
            if convex.same_weights(previous, 1e-10):
                break
        return c

    def violation(self, b: Floats, gradient: Floats) -> float:
        """How far b is from the optimality conditions, given the mean loss's gradient there."""
        smooth, slopes = gradient + self.ridge * b, self.slopes(b)
        return float(np.where(b != 0, np.abs(smooth + slopes * np.sign(b)), np.abs(smooth) - slopes).max(initial=0))

    def to_wire(self) -> penalty_pb2.Penalty:
        if not self:
            return penalty_pb2.Penalty()
        return penalty_pb2.Penalty(
            kind=self.kind,
            strength=self.strength,
            alpha=self.alpha,
            ridge_scale=self.ridge_scale,
            factors=encode(self.factors),
        )

    @classmethod
    def from_wire(cls, message: penalty_pb2.Penalty, columns: int) -> Penalty:
        if not message.kind:
            return NO_PENALTY
        if message.kind not in PENALTIES:
            raise BadInput("This site does not know the penalty asked for. Upgrade fedfit at the site.")
        return cls(
            message.kind, message.strength, message.alpha, decode(message.factors, (columns,)), message.ridge_scale
        )


NO_PENALTY = Penalty()
