"""The demo's child processes."""

import json
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from vrd_depth_ros.tools.probe import TIMEOUT, ProbeError, wait_for

T = TypeVar("T")
_STOP_SECONDS = 15
_LOG_LINES_SHOWN = 8


class Nodes:
    """Nodes that write to one log file, and stop together."""

    def __init__(self, log: Path) -> None:
        log.write_bytes(b"")
        self._log = log
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, module: str, parameters: Mapping[str, object]) -> None:
        """Run a module of this package, such as `nodes.depth_node`."""
        command = [sys.executable, "-m", f"vrd_depth_ros.{module}", "--ros-args"]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        with self._log.open("ab") as log:
            self._processes[module] = subprocess.Popen(command, stdout=log, stderr=log)

    def ended(self, module: str) -> bool:
        """Tell whether a node has exited."""
        return self._processes[module].poll() is not None

    def wait(self, condition: Callable[[], T | None], what: str, timeout: float = TIMEOUT) -> T:
        """Return the first true value of `condition`, unless a node fails first."""

        def checked() -> T | None:
            for module, process in self._processes.items():
                if status := process.poll():
                    name = module.rpartition(".")[2]
                    raise ProbeError(f"vrd_{name} exited with status {status}.")
            return condition()

        try:
            return wait_for(checked, what, timeout)
        except ProbeError as error:
            lines = self._log.read_text(errors="replace").splitlines()
            errors = [line for line in lines if line.startswith(("[ERROR]", "[FATAL]"))]
            lines = (errors or lines)[-_LOG_LINES_SHOWN:]
            raise ProbeError("\n".join([f"{error} From {self._log.name}:", *lines])) from error

    def stop(self) -> None:
        """End them all as Ctrl-C does."""
        for process in self._processes.values():
            process.send_signal(signal.SIGINT)
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                process.wait(_STOP_SECONDS)
            process.kill()
            process.wait()
