"""What reaches a terminal or a pipe."""

import os
import subprocess
import sys

from dae.cli import CLOSED_PIPE
from dae.support.tables import table
from tests.commands import ROOT, dae


def test_a_name_forges_no_row_and_no_cell():
    lines = table(["rank", "model"], [[1, "a\n| 2 | b\r\x1b[2J"]]).splitlines()
    assert len(lines) == 3 and lines[2] == r"| 1    | a\n\| 2 \| b\r\x1b[2J |"


def test_a_name_forges_no_line_of_an_error(tmp_path):
    assert len(dae("query", tmp_path, tmp_path / "a\nb.png").err.splitlines()) == 1


def test_a_closed_pipe_ends_a_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-E", "-m", "dae", "--help"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, cwd=ROOT)
    os.close(writing)
    assert (done.returncode, done.stderr) == (CLOSED_PIPE, b"")
