"""The files that the library gives a compendium, and `topyfic upgrade`, which renews them."""

import re
import shlex
import shutil
import sys
from itertools import count
from pathlib import Path

from ..errors import InputError
from ..io.files import write_atomically, write_text
from ..io.resources import COMPENDIUM

_PAPER_ONLY = ("_check_truth.ipynb", "_score_claims.ipynb")
_IGNORED = (
    "/data/raw/",
    "/data/derived/",
    "/figures/",
    "/book/_build/",
    "/local.mk",
    ".ipynb_checkpoints/",
)
PYTHON_LOOKUP = """\
# local.mk names the Python of whoever ran `topyfic init`, and git ignores it. Anyone else installs
# topyfic_lib and activates that environment, or runs `make PYTHON=path/to/python`.
-include local.mk
PYTHON ?= python3
"""


def _list_shipped_files() -> list[str]:
    patterns = ("notebooks/[!.]*.ipynb", "book/_static/[!.]*", "book/_config.yml", "study.mk")
    paths = (path for pattern in patterns for path in sorted(COMPENDIUM.glob(pattern)))
    return [p.relative_to(COMPENDIUM).as_posix() for p in paths if not p.name.endswith(_PAPER_ONLY)]


def install_compendium(directory: Path) -> None:
    """Copy the notebooks, book settings and rules, and note this Python. study.mk comes last."""
    python = shlex.quote(sys.executable).replace("$", "$$").replace("#", r"\#")
    line = f"PYTHON ?= $(shell test -x {python} && echo {python} || echo python3)\n"
    if not (directory / "local.mk").exists():
        write_text(directory / "local.mk", line)
    ignore = directory / ".gitignore"
    content = ignore.read_bytes() if ignore.exists() else b""
    if missing_patterns := [x for x in _IGNORED if x.encode() not in content.splitlines()]:
        separator = b"\n" if content and not content.endswith(b"\n") else b""
        with ignore.open("ab") as file:
            file.write(separator + "\n".join([*missing_patterns, ""]).encode())
    for name in _list_shipped_files():
        with write_atomically(directory / name) as scratch:
            shutil.copyfile(COMPENDIUM / name, scratch)


def require_current_edition(root: Path) -> None:
    """Refuse a compendium whose notebooks were written for another release of the library."""
    if (root / "study.mk").is_file() and _read_edition(root) != _read_edition(COMPENDIUM):
        raise InputError(
            "These notebooks came with another release of topyfic_lib. Run `topyfic upgrade` in "
            "this directory. It renews them, and keeps a copy of each file that it replaces."
        )


def _read_edition(root: Path) -> list[str]:
    return re.findall(r"(?m)^EDITION := (\d+)", (root / "study.mk").read_text("utf-8"))


def upgrade_compendium(directory: Path) -> Path | None:
    """Renew a compendium's shipped files. Return where the replaced ones are kept, if any were."""
    if not (directory / "study.mk").is_file():
        raise InputError(f"{directory} is not a compendium: it has no study.mk.")
    if directory.resolve() == COMPENDIUM.resolve():
        raise InputError("This is the library's own directory; git updates it.")
    present = [name for name in _list_shipped_files() if (directory / name).exists()]
    changed = [x for x in present if (directory / x).read_bytes() != (COMPENDIUM / x).read_bytes()]
    backups = (directory / f"before-upgrade-{number}" for number in count(1))
    backup_directory = next(path for path in backups if not path.exists())
    for name in changed:
        with write_atomically(backup_directory / name) as temporary_path:
            shutil.copy2(directory / name, temporary_path)
    install_compendium(directory)
    return backup_directory if changed else None
