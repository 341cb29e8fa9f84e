"""What holds for every command: options as they were meant, and errors in one line."""

import errno
from pathlib import Path

import pytest

from angiolift.errors import brief_errors
from angiolift.files import atomic_path, read_table, write_table
from tests.cohort.scans import command


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("segment s.nii -o m.nii.gz -overwrite", "did you mean --overwrite"),
        ("evaluate a b -output=scores", "did you mean --output"),
        ("train -o run -overwrite", "unknown option -overwrite"),
        ("demo --output demo.html", "named like a file"),
        ("phantoms head --output head.nii.gz", "named like a file"),
    ],
)
def test_a_slip_makes_no_folder(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message):
        command(*arguments.split())
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_one_line_that_names_the_file(tmp_path):
    with pytest.raises(SystemExit) as stop, brief_errors(), atomic_path(tmp_path / "m.nii") as partial:
        Path(partial).write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert str(stop.value) == f"angiolift: {tmp_path / 'm.nii'}: No space left on device"
    assert not list(tmp_path.iterdir())


def test_a_table_reads_back(tmp_path):
    rows = [{"name": name} for name in ("=1+1", "'quoted", "-2", "é", "a,b")]
    write_table(tmp_path / "t.csv", rows)
    assert read_table(tmp_path / "t.csv") == rows
