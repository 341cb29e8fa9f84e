"""Lays out a workspace, and hands this process over to the MONAI Label server."""

import json
import os
import socket
import sys
from pathlib import Path

from angiolift.bundle.pack import bundle_files
from angiolift.errors import InputError
from angiolift.files import atomic_path
from angiolift.io import find_scans
from angiolift.label.environment import prepare_environment

HOST = "127.0.0.1"  # The server has no login, and its own default is every interface.
_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")
_APP = b"from angiolift.label.app import VesselApp  # noqa: F401\n"


def serve(studies: Path, workspace: Path, port: int) -> None:
    """Does not return. `workspace` gets environment/, bundle/, runs/ and the server's own logs/."""
    _check(studies, workspace, port)
    workspace = workspace.resolve()
    # main.py first: it marks the folder as a workspace, even if the rest is cut short.
    copy = {"main.py": _APP} | {f"bundle/{name}": content for name, content in bundle_files().items()}
    for name, content in copy.items():
        if not (workspace / name).is_file() or (workspace / name).read_bytes() != content:
            with atomic_path(workspace / name) as partial:
                partial.write_bytes(content)
    _list_what_is_not_offered(studies, workspace)
    python = str(prepare_environment(workspace / "environment"))
    settings = {
        "PYTHONPATH": str(workspace / "bundle" / "scripts"),
        "MONAI_LABEL_DATASTORE_FILE_EXT": json.dumps([f"*{suffix}" for suffix in _SUFFIXES]),
        "MONAI_LABEL_SESSION_PATH": str(workspace / "sessions"),
    }
    print(f"Starting MONAI Label. In 3D Slicer, connect to http://{HOST}:{port}. Ctrl-C stops it.")
    sys.stdout.flush()
    start = [python, "-P", "-m", "monailabel.main", "start_server", "--host", HOST, "--port", str(port)]
    start += ["--uvicorn_app", "angiolift.label.local_only:app"]
    start += ["--app", str(workspace), "--studies", str(studies.resolve())]
    os.execve(python, start, os.environ | settings)


def _check(studies: Path, workspace: Path, port: int) -> None:
    if not studies.is_dir():
        raise InputError(f"{studies}: no such folder; give the folder that holds the scans")
    main = workspace / "main.py"
    is_ours = main.is_file() and main.read_bytes() == _APP
    if workspace.exists() and not is_ours and any(workspace.iterdir()):
        raise InputError(f"{workspace}: holds other files; give a new folder with --workspace")
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError):
        raise InputError(f"port {port} is in use or not allowed; choose another with --port") from None


def _list_what_is_not_offered(studies: Path, workspace: Path) -> None:
    """MONAI Label would pass over these in silence."""
    studies = studies.resolve()
    others = [
        scan.relative_to(studies).as_posix()
        for scan in find_scans(studies)
        if not (scan.parent == studies and scan.name.endswith(_SUFFIXES))
        and not any(scan.is_relative_to(folder) for folder in (studies / "labels", workspace))
    ]
    if others:
        print(
            f"Not offered: {len(others)} scans, such as {others[0]}. MONAI Label lists only "
            f"{', '.join(_SUFFIXES)} files directly in {studies}. Open others in Slicer, and upload them."
        )
