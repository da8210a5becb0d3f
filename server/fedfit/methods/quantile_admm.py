from fedfit.methods.federation import Federation
from fedfit.methods.iteration import Iteration
from fedfit.methods.problem import Problem
from fedfit_common.columns import Floats
from fedfit_common.maths.loss import Loss
from fedfit_common.maths.penalties import Penalty
from fedfit_common.wire.v1.analysis_pb2 import Analysis
from fedfit_common.wire.v1.rounds_pb2 import Needs


def minimise(federation: Federation, problem: Problem, penalty: Penalty, start: Floats | None) -> Iteration:
    raise NotImplementedError


def check(analysis: Analysis, loss: Loss, needs: Needs) -> None:
    pass
