"""Who signs what: the analyst a study, the coordinator each request, and a site each reply."""

from fedfit_common.errors import CheckFailed
from fedfit_common.trust.certificates import Credentials, Holder, Role, check_issued, verify_signature
from fedfit_common.wire import Analysis, Open, digest


def sign_study(analyst: Credentials, study: str, analysis: Analysis) -> Open:
    signature = analyst.sign("study", digest(analysis) + study.encode())
    return Open(analysis=analysis, analyst=analyst.holder.name, certificate=analyst.certificate, signature=signature)


def signer_of(study: str, opening: Open, authority: bytes) -> Holder:
    """Raises CheckFailed unless the analyst who is named signed this very study."""
    analyst = check_issued(opening.certificate, authority)
    if analyst.role not in (Role.ANALYST, Role.OPERATOR) or analyst.name != opening.analyst:
        raise CheckFailed(f"The study is not signed by an analyst called {opening.analyst!r}.")
    verify_signature(opening.certificate, "study", digest(opening.analysis) + study.encode(), opening.signature)
    return analyst


def sign_request(coordinator: Credentials, request_hash: bytes) -> bytes:
    return coordinator.sign("request", request_hash)


def check_request(certificate: bytes, request_hash: bytes, signature: bytes) -> None:
    verify_signature(certificate, "request", request_hash, signature)


def sign_reply(site: Credentials, request_hash: bytes, reply_hash: bytes) -> bytes:
    return site.sign("reply", request_hash + reply_hash)


def check_reply(certificate: bytes, request_hash: bytes, reply_hash: bytes, signature: bytes) -> None:
    verify_signature(certificate, "reply", request_hash + reply_hash, signature)
