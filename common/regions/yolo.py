"""Ultralytics, kept in a process of its own.

Importing it patches PIL and torch, and by default it sends analytics, installs packages and
rewrites pictures. In a child that is offline, has private settings and sees only arrays, it cannot.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import weakref
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from common.errors import InputError


class YoloProcess:
    """Calls the methods of `yolo_worker.Yolo` in the child."""

    def __init__(self, weights: Path, side: int | None, device: str) -> None:
        if not find_spec("ultralytics"):
            raise InputError('This detector needs ultralytics (AGPL): pip install ".[ultralytics]"')
        if not weights.exists():
            raise InputError(
                f"The ultralytics weights {weights} do not exist. Download them first."
            )
        home = tempfile.TemporaryDirectory(prefix="mmie-yolo-")
        confined = {
            "YOLO_CONFIG_DIR": home.name,
            "YOLO_OFFLINE": "1",
            "YOLO_AUTOINSTALL": "false",
            "YOLO_VERBOSE": "false",
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        self._child = subprocess.Popen(
            [sys.executable, "-m", "common.regions.yolo_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=home.name,
            env=os.environ | confined,
        )
        weakref.finalize(self, _stop, self._child, home)
        self.call("load", weights.absolute(), side, device)

    def call(self, method: str, *arguments: object) -> Any:
        assert self._child.stdin and self._child.stdout
        try:
            pickle.dump((method, arguments), self._child.stdin)
            self._child.stdin.flush()
            failure, result = pickle.load(self._child.stdout)
        except (EOFError, BrokenPipeError) as error:
            raise InputError("The ultralytics process ended; its own message is above.") from error
        if failure:
            raise InputError(f"ultralytics could not {method}: {failure}")
        return result


def _stop(child: subprocess.Popen[bytes], home: tempfile.TemporaryDirectory[str]) -> None:
    child.kill()
    child.communicate()
    home.cleanup()
