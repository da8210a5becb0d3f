"""docs/options.md, from the options' declarations. `python -m tests.reference` writes it again."""

from pathlib import Path

from fedfit.plans.reading import COMMANDS
from fedfit_common.studies.options import OPTIONS, flag_of, help_of

PAGE = Path(__file__).parents[1] / "docs/options.md"
PREFACE = """# Options

Each is a flag, a keyword in Python, and a key in a [plan](plans.md). Python and plans write `_` for `-`. Python also
writes `lambda_` and `list_only`. On the command line, `describe` takes its columns without a flag.

| option | value | meaning | commands |
|---|---|---|---|
"""


def page():
    rows = []
    for name, (form, option) in OPTIONS.items():
        other, _, wanted = option.needs.partition("=")
        needs = f" Needs `{f'{flag_of(other)} {wanted}'.strip()}`." if other else ""
        commands = [command for command, taken in COMMANDS.items() if name in taken]
        where = "all" if len(commands) == len(COMMANDS) else ", ".join(commands)
        rows.append(f"| `{flag_of(name)}` | {form.words} | {help_of(name)}{needs} | {where} |\n")
    return PREFACE + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(page())
