import csv
import io
import json
import shlex
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from shrinkage.cli import main


@dataclass(frozen=True)
class Ran:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def columns(self):
        header, *rows = csv.reader(io.StringIO(self.out, newline=""))
        return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))

    def numbers(self, name):
        return np.array(self.columns[name], float)


@pytest.fixture(autouse=True)
def flats(tmp_path, monkeypatch):
    """Each test runs in a folder that holds this table as flats.csv."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "area": random.uniform(30, 150, 60).round(1),
            "rooms": random.integers(1, 6, 60),
            "age": random.integers(0, 90, 60),
            "zone": random.choice(["east", "north", "south"], 60),
        }
    )
    signal = 20 * table.area + 40 * table.rooms + 300 * (table.zone == "north")
    table["price"] = (signal + random.normal(500, 80, 60)).round(2)
    table.to_csv("flats.csv", index=False)
    return table


@pytest.fixture
def run(capsys):
    """Run a command in this process, and give what it printed."""

    def run(command, status=0):
        try:
            found = main(shlex.split(command))
        except SystemExit as stop:
            found = stop.code
        ran = Ran(*capsys.readouterr())
        assert found == status, ran.err
        return ran

    return run


@pytest.fixture
def refused(run):
    """The one line with which a command is refused."""

    def refused(command):
        ran = run(command, status=2)
        *notes, error = ran.err.splitlines()
        assert not ran.out
        assert all(note.startswith("note: ") for note in notes)
        assert error.startswith("error: ")
        return error

    return refused


@pytest.fixture
def spawn():
    """Start a command as a process of its own."""

    def spawn(command, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        words = [sys.executable, "-m", "shrinkage", *shlex.split(command)]
        return subprocess.Popen(words, **pipes)

    return spawn
