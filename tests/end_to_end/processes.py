"""Real processes and real environments, all on this computer."""

import os
import socket
import subprocess
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement

from angiolift.files import BUNDLE_ROOT

LOOPBACK = "127.0.0.1"
QUICK_TRAINING = ["--max_epochs", "1", "--steps_per_epoch", "3"]


def run(*command, cwd, **variables):
    """What the command printed. It must succeed."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=inherited | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    return done.stdout


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def python_without_angiolift(folder):
    """A new environment with the declared dependencies alone, linked to save gigabytes."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", vars={"base": str(folder)}))
    declared = tomllib.loads((BUNDLE_ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    for package in _with_all_they_need(declared):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (packages / top).is_symlink():
                (packages / top).symlink_to(package.locate_file(top))
    python = folder / "bin" / "python"
    run(python, "-c", "import importlib.util as u; assert not u.find_spec('angiolift')", cwd=folder)
    return python


def _with_all_they_need(lines):
    found, waiting = {}, [Requirement(line) for line in lines]
    while waiting:
        wanted = waiting.pop()
        if (key := (wanted.name, *wanted.extras)) not in found:
            found[key] = distribution(wanted.name)
            for needed in map(Requirement, found[key].requires or ()):
                extras = ("", *wanted.extras)
                if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in extras):
                    waiting.append(needed)
    return found.values()
