"""The wire contract: every message, whichever proto file holds it, and arrays as bytes."""
# ruff: noqa: F403

from fedfit_common.wire.arrays import *
from fedfit_common.wire.v1.analysis_pb2 import *
from fedfit_common.wire.v1.array_pb2 import *
from fedfit_common.wire.v1.debiasing_pb2 import *
from fedfit_common.wire.v1.description_pb2 import *
from fedfit_common.wire.v1.formula_pb2 import *
from fedfit_common.wire.v1.groups_pb2 import *
from fedfit_common.wire.v1.optimisers_pb2 import *
from fedfit_common.wire.v1.penalty_pb2 import *
from fedfit_common.wire.v1.result_pb2 import *
from fedfit_common.wire.v1.rounds_pb2 import *
from fedfit_common.wire.v1.services_pb2 import *
from fedfit_common.wire.v1.statistics_pb2 import *
from fedfit_common.wire.v1.validation_pb2 import *
