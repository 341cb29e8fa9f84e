"""Lays out a workspace, and hands this process over to the MONAI Label server."""

import os
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

from angiolift.bundle.pack import bundle_files
from angiolift.errors import InputError
from angiolift.files import atomic_path
from angiolift.io import find_scans, scan_name
from angiolift.label.environment import prepare_environment

HOST = "127.0.0.1"  # The server has no login, and its own default is every interface.
SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")
_APP = b"from angiolift.label.app import VesselApp  # noqa: F401\n"


def serve(studies: Path, workspace: Path, port: int) -> None:
    """Does not return. `workspace` gets environment/, bundle/, runs/ and the server's own logs/."""
    _check(studies, workspace, port)
    workspace = workspace.resolve()
    _renew_bundle(workspace)
    _list_what_is_not_offered(studies, workspace)
    python = str(prepare_environment(workspace / "environment"))
    settings = {
        "PYTHONPATH": str(workspace / "bundle" / "scripts"),
        "PYTHONSAFEPATH": "1",  # Nothing in the working folder is taken for a module, in training either.
        "MONAI_LABEL_SESSION_PATH": str(workspace / "sessions"),
    }
    print(f"Starting MONAI Label. In 3D Slicer, connect to http://{HOST}:{port}. Ctrl-C stops it.")
    sys.stdout.flush()
    start = [python, "-m", "monailabel.main", "start_server", "--host", HOST, "--port", str(port)]
    start += ["--uvicorn_app", "angiolift.label.web:app"]
    start += ["--app", str(workspace), "--studies", str(studies.resolve())]
    if sys.platform == "win32":  # It cannot replace a process. Ctrl-C reaches both there.
        raise SystemExit(subprocess.call(start, env=os.environ | settings))
    os.execve(python, start, os.environ | settings)


def _check(studies: Path, workspace: Path, port: int) -> None:
    if not studies.is_dir():
        raise InputError(f"{studies}: no such folder; give the folder that holds the scans")
    main = workspace / "main.py"
    is_ours = main.is_file() and main.read_bytes() == _APP
    if workspace.exists() and not is_ours and any(workspace.iterdir()):
        raise InputError(f"{workspace}: holds other files; give a new folder with --workspace")
    names = Counter(scan_name(path) for path in studies.iterdir() if path.name.endswith(SUFFIXES))
    if twins := sorted(name for name, count in names.items() if count > 1):
        raise InputError(
            f"{studies}: several scans are named {twins[0]}, and would share one label; rename one"
        )
    try:
        socket.create_server((HOST, port)).close()
    except OSError, OverflowError:
        raise InputError(f"port {port} is in use or not allowed; choose another with --port") from None


def _renew_bundle(workspace: Path) -> None:
    # main.py first: it marks the folder as a workspace, even if the rest is cut short.
    copy = {"main.py": _APP} | {f"bundle/{name}": content for name, content in bundle_files().items()}
    for name, content in copy.items():
        if not (workspace / name).is_file() or (workspace / name).read_bytes() != content:
            with atomic_path(workspace / name) as partial:
                partial.write_bytes(content)
    for module in (workspace / "bundle" / "scripts").rglob("*.py"):
        if module.relative_to(workspace).as_posix() not in copy:  # Another version's.
            module.unlink()


def _list_what_is_not_offered(studies: Path, workspace: Path) -> None:
    """MONAI Label would pass over these in silence."""
    studies = studies.resolve()
    others = [
        scan.relative_to(studies).as_posix()
        for scan in find_scans(studies)
        if not (scan.parent == studies and scan.name.endswith(SUFFIXES))
        and not any(scan.is_relative_to(folder) for folder in (studies / "labels", workspace))
    ]
    if others:
        print(
            f"Not offered: {len(others)} scans, such as {others[0]}. MONAI Label lists only "
            f"{', '.join(SUFFIXES)} files directly in {studies}. Open others in Slicer, and upload them."
        )
