"""What every solver works with: the sites behind one seam, and the standardised problem."""

from fedfit.problem.federation import Federation, OutOfRounds, Scaled, evaluate
from fedfit.problem.model import Band, Estimate, Fitter, Path, Problem

__all__ = ["Band", "Estimate", "Federation", "Fitter", "OutOfRounds", "Path", "Problem", "Scaled", "evaluate"]
