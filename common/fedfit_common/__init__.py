"""What the coordinator and the sites both need: formulas, maths, the wire contract and trust."""

import os

RELEASE = "0.2.0"

# gRPC reads this once, on import. Its own log lines would repeat our messages in jargon.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
