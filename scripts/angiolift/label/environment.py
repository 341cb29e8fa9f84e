"""MONAI Label's own Python environment, layered over this one so that torch is not installed twice."""

import os
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

from angiolift.errors import InputError

_REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_WITHOUT_DEPENDENCIES = ("monailabel==0.8.5", "pydicom-seg==0.4.1")


def prepare_environment(folder: Path) -> Path:
    """Make the environment, unless it is already as it should be, and return its Python."""
    paths = sysconfig.get_paths("venv", vars={"base": str(folder), "platbase": str(folder)})
    python = Path(paths["scripts"]) / ("python.exe" if os.name == "nt" else "python")
    below = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    layer = "".join(f"import site; site.addsitedir({path!a})\n" for path in below)
    stamp, wanted = folder / "installed.txt", f"{layer}{_WITHOUT_DEPENDENCIES}\n{_REQUIREMENTS.read_text()}"
    if stamp.is_file() and stamp.read_text() == wanted:
        return python

    print(f"Installing MONAI Label into {folder}; this happens once.", flush=True)
    # One that another Python made would keep its links to that Python.
    venv.create(folder, clear=(folder / "pyvenv.cfg").is_file(), with_pip=True, symlinks=os.name != "nt")
    # The layer's own packages come first on the path, so its older pydicom hides ours, there only.
    Path(paths["purelib"], "angiolift-layer.pth").write_text(layer)
    install = [str(python), "-m", "pip", "install", "--quiet", "--no-warn-conflicts", "--no-compile"]
    for arguments in (("--requirement", str(_REQUIREMENTS)), ("--no-deps", *_WITHOUT_DEPENDENCIES)):
        if subprocess.run([*install, *arguments], check=False).returncode:
            raise InputError(f"{folder}: pip could not install MONAI Label; see its message above")
    stamp.write_text(wanted)
    return python
