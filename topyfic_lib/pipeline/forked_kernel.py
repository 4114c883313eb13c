"""Starting a Jupyter kernel by a fork, so that it inherits this process's imported modules."""

import os
import signal
import sys
import traceback

from jupyter_client import AsyncKernelManager, LocalProvisioner


class _ForkedProcess:
    """The part of `subprocess.Popen` that a kernel's provisioner uses."""

    stdin = stdout = stderr = None

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None

    def wait(self, options: int = 0) -> int | None:
        if self.returncode is None:
            pid, status = os.waitpid(self.pid, options)
            self.returncode = os.waitstatus_to_exitcode(status) if pid else None
        return self.returncode

    def poll(self) -> int | None:
        return self.wait(os.WNOHANG)

    def send_signal(self, signal_number: signal.Signals) -> None:
        if self.poll() is None:
            os.kill(self.pid, signal_number)


def fork_kernel(manager: AsyncKernelManager, arguments: list[str]) -> None:
    """Give ``manager`` a running ipykernel with the command-line ``arguments``.

    Call it before this process starts a thread or an event loop, as a fork copies neither.
    """
    manager.write_connection_file()
    # The kernel exits when the process ``parent_handle`` does.
    arguments = ["-f", manager.connection_file, *arguments]
    arguments.append(f"--IPKernelApp.parent_handle={os.getpid()}")
    sys.stdout.flush()
    if pid := os.fork():
        manager.provisioner = LocalProvisioner(parent=manager)
        manager.provisioner.process = _ForkedProcess(pid)  # type: ignore[assignment]
        return
    try:
        from ipykernel.kernelapp import IPKernelApp

        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        IPKernelApp.launch_instance(arguments)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
