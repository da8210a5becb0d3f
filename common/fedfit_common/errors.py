"""The failures that users see. Each says what is wrong, where, and what to do, and has an exit status."""

from collections.abc import Mapping


class FedfitError(Exception):
    """`str(error)` may be shown to anyone; `detail` may quote data and stays with the party that raised it."""

    exit_status = 1

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message, detail)
        self.message = message
        self.detail = detail

    def __str__(self) -> str:
        return self.message


class CheckFailed(FedfitError):
    """A log, or a site's health, did not pass a check."""

    exit_status = 1


class BadInput(FedfitError):
    """The request or a table is wrong."""

    exit_status = 2


class Refused(FedfitError):
    """A site's policy does not allow the study. `by` gives each refusing site's rule."""

    exit_status = 3

    def __init__(self, message: str, detail: str = "", by: Mapping[str, str] | None = None) -> None:
        super().__init__(message, detail)
        self.by = dict(by or {})

    def adding(self, line: str) -> Refused:
        return Refused(f"{self}\n{line}", by=self.by)


class NoFit(FedfitError):
    """No fit exists, or none was reached."""

    exit_status = 4


class Unreachable(FedfitError):
    """Someone could not be reached, or was not let in."""

    exit_status = 5


class TooFar(Exception):
    """A site would not answer at these coefficients. The method may try nearer ones."""

    def __init__(self, site: str = "", *, null_model: bool = False, undefined: bool = False) -> None:
        self.site, self.null_model, self.undefined = site, null_model, undefined

    def as_error(self) -> FedfitError:
        """For when no nearer point is left."""
        if self.undefined:
            return NoFit(
                f"No fit was reached: at site {self.site} the fitted means overflow or leave the range that the "
                "family allows. The best fit may lie on that edge. Look for terms that predict the outcome "
                "perfectly, check any offset, or drop --link if you gave one."
            )
        return Refused(
            f"Site {self.site} refused under its `tripwire` rule, for the model: it fits the site's rows far worse "
            "than their pooled mean does.\n"
            "What to do: add `site` as a term, check the offset, or leave the site out with --sites.",
            by={self.site: "tripwire"},
        )


def error_for(exit_status: int, message: str, refused_by: Mapping[str, str] | None = None) -> FedfitError:
    if exit_status == Refused.exit_status:
        return Refused(message, by=refused_by)
    kinds = {kind.exit_status: kind for kind in (BadInput, NoFit, Unreachable)}
    return kinds.get(exit_status, CheckFailed)(message)
