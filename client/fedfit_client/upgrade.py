"""site.toml from format 1 to format 2, which retired some keys of the policy."""

import logging
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit import TOMLDocument

from fedfit_client.rules.policy import NAMED
from fedfit_common.files import printable, read_toml, write_private

RETIRED = ("ledger", "max_refusals", "plain_forms_only")
OLD_SUFFIX = ".format-1"

log = logging.getLogger("fedfit.site")


def upgraded(path: Path, save: bool) -> TOMLDocument:
    """The settings in format 2. With `save`, the files are rewritten, and the old ones kept beside them."""
    document = _parsed(path)
    policy: Any = document.get("policy")
    changed = {}
    if isinstance(policy, str) and policy not in NAMED and (file := path.parent / policy).is_file():
        policy = changed[file] = _parsed(file)
    retired = [key for key in RETIRED if key in policy] if isinstance(policy, dict) else []
    if document.get("format", 1 if retired else 2) != 1:
        return document
    for key in retired:
        del policy[key]
    if not retired:
        changed.clear()
    document["format"] = 2
    if not (save and _rewrite(changed | {path: document}, retired)) and changed:
        document["policy"] = policy.unwrap()
    return document


def _parsed(path: Path) -> TOMLDocument:
    read_toml(path)  # for its errors
    return tomlkit.parse(path.read_text("utf-8-sig"))


def _rewrite(files: dict[Path, TOMLDocument], retired: list[str]) -> bool:
    """site.toml comes last, so that its format says whether all is done."""
    words = f"The policy's {', '.join(retired)} no longer apply." if retired else "No key was retired."
    try:
        for path, document in files.items():
            if not (old := path.with_name(path.name + OLD_SUFFIX)).exists():
                write_private(old, path.read_bytes())
            write_private(path.resolve(), tomlkit.dumps(document).encode())
            log.warning("%s", printable(f"{path} was upgraded, and the old file is {old.name}. {words}"))
    except OSError as error:
        advice = "Set `format = 2` in site.toml, and remove any retired key."
        log.warning("%s", printable(f"{path} could not be upgraded ({error.strerror}). {words} {advice}"))
        return False
    log.warning("Nothing is released without a grant now: see `fedfit-site trust` and `fedfit-site pending`.")
    return True
