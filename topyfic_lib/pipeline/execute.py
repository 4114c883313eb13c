"""Running a notebook with papermill."""

import os
import re
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError
from papermill import PapermillExecutionError, cli
from papermill.engines import NBClientEngine, papermill_engines

from ..errors import InputError
from .fork_server import IS_FORK_SAFE
from .forked_kernel import fork_kernel
from .record import read_json

_QUIET = ["--no-progress-bar", "--log-level=ERROR", "--no-request-save-on-cell-execute"]
_FEWER_COLLECTIONS = "--IPKernelApp.exec_lines=import gc; gc.set_threshold(100_000)"
_PLAIN_TRACEBACKS = "--InteractiveShell.colors=nocolor"
_MIN_FREE_BYTES = 10_000_000
_PROGRESS_SECONDS = 5


class _ProgressLines:
    """Takes a notebook's standard error, and prints its progress bars as occasional lines."""

    def __init__(self, step: str) -> None:
        self.step = step
        self.last_print_time = time.monotonic()

    def write(self, text: str) -> None:
        bars = re.findall(r"\r(\w[^\r\n]*\))", text)
        if bars and time.monotonic() - self.last_print_time > _PROGRESS_SECONDS:
            self.last_print_time = time.monotonic()
            print(f"  {self.step}: {bars[-1]}", flush=True)

    def flush(self) -> None:
        """Do nothing, as each line is flushed when it is printed."""


class _Engine(NBClientEngine):
    """Papermill's engine with sockets in a private directory, so that steps never share a port."""

    step = ""

    @classmethod
    def execute_managed_notebook(cls, notebook: Any, kernel_name: str, **options: Any) -> Any:
        with TemporaryDirectory() as sockets:
            kernel = AsyncKernelManager(kernel_name=kernel_name, transport="ipc", ip=f"{sockets}/k")
            arguments = [_FEWER_COLLECTIONS, _PLAIN_TRACEBACKS]
            options.update(km=kernel, stderr_file=_ProgressLines(cls.step))
            options["extra_arguments"] = arguments
            try:
                if IS_FORK_SAFE:
                    fork_kernel(kernel, arguments)
                return super().execute_managed_notebook(notebook, kernel_name, **options)
            except DeadKernelError:
                # HDF5 takes its process down with it when a disk fills up.
                directories = Path.cwd(), sockets
                full = [x for x in directories if shutil.disk_usage(x).free < _MIN_FREE_BYTES]
                cause = f"the disk of {full[0]} is full" if full else "memory may have run out"
                raise InputError(f"The notebook of {cls.step} was killed; {cause}.") from None
            finally:
                if kernel.has_kernel:
                    run_sync(kernel.shutdown_kernel)(now=True)


def run_papermill(arguments: list[str], step: str) -> None:
    """Run papermill's command line, and turn a failure into a message that names the cell."""
    # This environment's kernel, whatever else the user has installed under the same name.
    os.environ["JUPYTER_PATH"] = str(Path(sys.prefix, "share", "jupyter"))
    _Engine.step = step
    papermill_engines.register(None, _Engine)
    try:
        cli.papermill.main([*arguments, *_QUIET], standalone_mode=False)
    except PapermillExecutionError as error:
        notebook = Path(arguments[0].format())
        sources = ["".join(cell["source"]) for cell in read_json(notebook)["cells"]]
        number = sources.index(error.source) + 1 if error.source in sources else "?"
        trace = "" if error.ename == "InputError" else "\n".join(error.traceback) + "\n"
        raise InputError(
            f"{trace}notebooks/{notebook.name} ({step}) failed in cell {number}, "
            f"`{error.source.splitlines()[0]}`:\n{error.ename}: {error.evalue}"
        ) from None
