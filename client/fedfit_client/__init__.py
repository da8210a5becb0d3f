"""The site: the only code that ever sees a row."""

import fedfit_common  # noqa: F401  (quiets gRPC, so it must come first)
