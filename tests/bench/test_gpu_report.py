"""The GPU report outlives whatever happens to its stages."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from bench import gpu_report
from bench.gpu_report import Stage


def python(title, code, seconds=30):
    return Stage(title, seconds, (sys.executable, "-S", "-c", code))


def outcomes(report):
    return re.findall(r"^\| [^|]+\| ([^|]*[^ ]) +\| \d", report, re.MULTILINE)


def test_a_stage_that_hangs_fails_or_is_missing_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_report, "GRACE_SECONDS", 0.1)
    out = tmp_path / "report.md"
    stages = [
        Stage("hang", 0.5, ("sh", "-c", "trap '' INT; echo $$; exec sleep 60")),
        python("fail", "import os; os.write(1, b'not UTF-8: \\xff'); os._exit(3)"),
        Stage("missing", 1, (str(tmp_path / "absent"),)),
        python("skip", "print('12 skipped, 40 deselected in 1.50s')"),
        python("copy", f"import shutil; shutil.copy({str(out)!r}, {str(tmp_path / 'halfway')!r})"),
    ]
    gpu_report.run_all(stages, "# Heading", out)

    before = ["OUT OF TIME", "FAILED with status 3", "could not start", "12 skipped"]
    assert outcomes(out.read_text()) == [*before, "passed"]
    assert outcomes((tmp_path / "halfway").read_text()) == [*before, "unfinished"]
    assert "\nnot UTF-8: " in out.read_text()
    with pytest.raises(ProcessLookupError):
        os.kill(int(stages[0].output), 0)


def test_ctrl_c_keeps_what_was_done(tmp_path, request):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    out = tmp_path / "report.md"
    press = Stage("b", 30, ("sh", "-c", "echo 42; sleep 0.2; kill -INT $PPID; exec sleep 60"))
    with pytest.raises(KeyboardInterrupt):
        gpu_report.run_all([python("a", "pass"), press, python("c", "pass")], "", out)
    assert outcomes(out.read_text()) == ["passed", "unfinished", "not run"]
    assert "\n42\n" in out.read_text()


def test_the_plan_fits_ten_minutes_and_names_files_that_exist(tmp_path):
    stages = gpu_report.plan(tmp_path, tmp_path, emulator=False)
    assert sum(stage.seconds for stage in stages) + 2 * gpu_report.GRACE_SECONDS < 600
    files = {Path(word) for stage in stages for word in stage.command if word.endswith(".py")}
    assert files and all((gpu_report.ROOT / file).is_file() for file in files)
