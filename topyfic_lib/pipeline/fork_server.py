"""Run Make beside a server that forks each step from a process with the libraries imported.

    python -m topyfic_lib.pipeline.fork_server make ARGUMENTS...

Importing scanpy, matplotlib and Jupyter takes longer than most steps, and is thus done once per
build. The server imports none of the analysis code, so each step still records what it loads.
"""

import gc
import json
import os
import socket
import subprocess
import sys
import traceback
from functools import cache
from importlib import import_module
from socketserver import ForkingUnixStreamServer, StreamRequestHandler
from tempfile import TemporaryDirectory
from typing import Any

# On macOS, a forked process may not use the system libraries that its parent has loaded.
IS_FORK_SAFE = sys.platform == "linux"
ADDRESS_VARIABLE = "TOPYFIC_FORK_SERVER"
_POLL_SECONDS = 0.05
_PRELOADED_MODULES = """
    anndata ipykernel.kernelapp ipykernel.debugger itables leidenalg matplotlib.backends.backend_agg
    matplotlib.backends.backend_pdf matplotlib.pyplot fontTools.subset papermill.cli pydantic
    scanpy scipy.stats sklearn.cluster sklearn.decomposition sklearn.neighbors
""".split()  # noqa: SIM905


def configure_imports() -> None:
    """Make the imports of this process faster."""
    gc.set_threshold(100_000)  # the default threshold slows imports by a quarter
    # jsonschema spends over a second on an optional check of URLs that no notebook needs.
    sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]


@cache
def _preload_modules() -> None:
    configure_imports()
    # A kernel sets this too, but matplotlib reads it when it is imported.
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # else ipykernel's debugger prints a warning
    for name in _PRELOADED_MODULES:
        import_module(name)
    # numba otherwise builds its tables at each process's first call of a compiled function.
    import_module("numba.core.registry").cpu_target.target_context.refresh()
    gc.freeze()


class _StepHandler(StreamRequestHandler):
    """Reads the arguments of `if_changed` in a forked process, and replies with the exit status."""

    def handle(self) -> None:
        from .if_changed import run_rule

        status: Any = 0
        try:
            run_rule(json.loads(self.rfile.readline()))
        except SystemExit as error:
            status = error.code
        except Exception:
            traceback.print_exc()
            status = 1
        sys.stdout.flush()
        self.wfile.write(f"{status}\n".encode())


class _StepServer(ForkingUnixStreamServer):
    timeout = _POLL_SECONDS
    request_queue_size = max_children = 1024  # Make limits the number of steps

    def process_request(self, request: Any, client_address: Any) -> None:
        _preload_modules()  # at the first step, so that a build with nothing to do stays fast
        super().process_request(request, client_address)


def submit_rule(address: str, arguments: list[str]) -> int | None:
    """Run a rule on the server at ``address``; return its exit status, or None if it was killed."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.sendall(f"{json.dumps(arguments)}\n".encode())
        with connection.makefile() as reply:
            status = reply.readline()
    return int(status) if status else None


def serve_command(command: list[str]) -> int:
    """Run ``command`` with a server's address in `ADDRESS_VARIABLE`, and return its exit status."""
    with TemporaryDirectory() as directory, _StepServer(f"{directory}/s", _StepHandler) as server:
        environment = {**os.environ, ADDRESS_VARIABLE: f"{directory}/s"}
        process = subprocess.Popen(command, env=environment, close_fds=False)  # keeps the lock
        while process.poll() is None:
            server.handle_request()
            server.collect_children()
    return process.returncode


if __name__ == "__main__":
    try:
        sys.exit(serve_command(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
