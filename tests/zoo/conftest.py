import sys

import pytest

from zoo import cli, schedules


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["wf-keras", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def short_schedule(monkeypatch):
    """Shortens the top's schedule, and skips the plots."""
    monkeypatch.setattr("zoo.schedules.MIN_TOP_STEPS", 10)
    monkeypatch.setattr("zoo.schedules.TOP", schedules.Schedule(2, 8, 0.2))
    monkeypatch.setattr("wf_keras.training.reports.plot_curves", lambda _, path: path.touch())
