"""A chapter that finds its own directory, and stores its record for the build."""

import json
import os
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from IPython import get_ipython

from ..errors import TopyficWarning
from ..io.files import PathLike, write_text
from ..report.chapter import BaseChapter
from .record import CHAPTER, list_loaded_code

if TYPE_CHECKING:  # its annotation stays quoted, as help() and Sphinx would evaluate it
    from .study import Study


class Chapter(BaseChapter):
    """A notebook's results: its files, and its page of the book.

    Parameters
    ----------
    kind
        The notebook's name after its number.
    study
        As for `read_study`.
    out, simulated
        The directory to write to, and whether to mark figures as simulated. A notebook of your own
        needs neither: under `make` its results are stored, and by hand they go to a scratch
        directory.

    Examples
    --------
    >>> chapter = pipeline.Chapter("my_question")
    """

    def __init__(
        self,
        kind: str,
        study: PathLike = "",
        *,
        out: str | None = None,
        simulated: bool | None = None,
    ) -> None:
        self._study, self._simulated = study, simulated
        out = out or os.environ.get("TOPYFIC_STEP_OUT")
        if not out:
            from .by_hand import parameters_by_hand

            out = parameters_by_hand(kind, "", study)["out"]
        super().__init__(kind, Path(out), is_preview=Path(out).parent.name == "by_hand")
        warnings.showwarning = self._record_warning
        if shell := get_ipython():
            shell.events.register("post_run_cell", self._save_record)

    @property
    def study(self) -> "Study":  # noqa: UP037
        """The study, for `stored_applied`."""
        from .study import read_study

        return read_study(self._study)

    def _is_simulated(self) -> bool:
        return self.study.simulated if self._simulated is None else self._simulated

    def _record_warning(self, message: Any, category: Any, *_: Any, **__: Any) -> None:
        text = str(message).replace(f"{Path.cwd().parent}{os.sep}", "")
        if issubclass(category, TopyficWarning) and text not in self.record["notes"]:
            self.record["notes"].append(text)
        print(f"{category.__name__}: {text}", file=sys.stderr)

    def _save_record(self, _: Any) -> None:
        downloads = getattr(
            sys.modules.get("topyfic_lib.datasets.registry"), "FETCHED_CHECKSUMS", {}
        )
        dependencies = {"library": list_loaded_code(), "downloads": downloads}
        write_text(self.folder / CHAPTER, json.dumps(self.record | dependencies))
