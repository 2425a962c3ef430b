"""What only a process of its own, or a terminal, can show."""

import io
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from shrinkage import __version__
from shrinkage.cli import progress, train
from shrinkage.runtime.progress import delay, stage

LIST_MODULES = """
import atexit, sys
from shrinkage.cli import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
sys.exit(main())
"""

ENDED_WHILE_WRITING = """
import os, signal, sys
from shrinkage.cli import main
def ended(_):
    print(*os.listdir(), *os.listdir("temporary"))
    signal.raise_signal(signal.SIGTERM)
os.fsync = ended
sys.exit(main())
"""


@pytest.fixture
def model(run):
    run("fit ols flats.csv --target price --save model.json")


@pytest.mark.parametrize("command", ["", "demo", "compare", "fit", "predict", "show"])
def test_help_has_examples_and_fits_80_columns(run, command):
    text = run(f"{command} --help").out
    assert f"examples:\n  shrinkage {command}" in text
    assert max(map(len, text.splitlines())) <= 80


def test_version(run):
    assert run("--version").out == f"shrinkage {__version__}\n"


@pytest.mark.parametrize(
    ("method", "command", "unwanted"),
    [
        ("ols", "--help", {"numpy", "rich"}),
        ("ols", "predict model.json flats.csv --id zone", {"pandas", "scipy"}),
        ("ols", "predict model.json flats.csv --interval 0.9", {"pandas"}),
        ("pls", "predict model.json flats.csv --diagnose", {"pandas"}),
        ("kernel", "predict model.json flats.csv --interval 0.9", {"pandas"}),
        ("ols", "show model.json", {"pyarrow", "matplotlib"}),
    ],
)
def test_a_command_loads_only_what_it_needs(run, method, command, unwanted):
    run(f"fit {method} flats.csv --target price --save model.json")
    words = [sys.executable, "-c", LIST_MODULES, *command.split()]
    loaded = set(subprocess.run(words, capture_output=True, text=True, check=True).stderr.split())
    assert "shrinkage.cli" in loaded
    assert not loaded & {"sklearn", "numba", *unwanted}


@pytest.mark.usefixtures("model")
def test_a_closed_pipe_ends_it_quietly(spawn):
    reading, writing = os.pipe()
    os.close(reading)
    process = spawn("predict model.json flats.csv", stdout=writing)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


@pytest.mark.usefixtures("model")
def test_an_ascii_terminal_gets_a_summary_and_loses_no_id(spawn):
    Path("new.csv").write_text("area,rooms,age,zone,who\n50,2,3,east,Łódź\n", "utf-8")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"R?" in spawn("show model.json", env=ascii_only).communicate()[0]
    printed, _ = spawn("predict model.json new.csv --id who", env=ascii_only).communicate()
    assert "Łódź" in printed.decode()


@pytest.mark.usefixtures("model")
def test_the_file_behind_standard_input_is_not_overwritten(spawn):
    with open("flats.csv") as data:
        _, error = spawn("predict model.json - --output flats.csv", stdin=data).communicate()
    assert b"would overwrite an input" in error


@pytest.mark.skipif(sys.platform == "win32", reason="a process is ended there without a signal")
@pytest.mark.usefixtures("model")
def test_sigterm_leaves_no_draft_and_no_copy_of_the_input():
    Path("temporary").mkdir()
    before = set(Path().rglob("*"))
    ended = subprocess.run(
        [
            sys.executable,
            "-c",
            ENDED_WHILE_WRITING,
            "predict",
            "model.json",
            "-",
            "--output",
            "out",
        ],
        input=Path("flats.csv").read_bytes(),
        env=os.environ | {"TMPDIR": "temporary"},
        capture_output=True,
    )
    assert {b".out", b"shri"} <= {name[:4] for name in ended.stdout.split()}
    assert (ended.returncode, ended.stderr, set(Path().rglob("*"))) == (143, b"", before)


@pytest.mark.parametrize("variable", [{"SHRINKAGE_COMPILE": ""}, {"NUMBA_DISABLE_JIT": "1"}])
def test_a_first_small_job_compiles_nothing(run, spawn, variable):
    command = "compare flats.csv --target price"
    first = spawn(command, env=os.environ | {"NUMBA_CACHE_DIR": "cache"} | variable, text=True)
    compiled = run(command)
    assert first.communicate() == (compiled.out, compiled.err)
    assert not list(Path().rglob("*.nbi"))


def test_compiling_is_announced_as_a_note(run, monkeypatch):
    monkeypatch.setattr(train, "fit_on", lambda *_: [delay("Compiling", "Wait."), sys.exit(0)])
    assert run("fit ols flats.csv --target price").err == "note: Wait.\n"


def test_running_out_of_memory_is_explained(refused, monkeypatch):
    monkeypatch.setattr(train, "fit_on", lambda *_: bytearray(2**60))
    assert "not enough memory: this process can have" in refused("fit ols flats.csv --target price")


def test_ctrl_c_ends_it_quietly(run, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(train, "fit_on", interrupted)
    assert run("fit ols flats.csv --target price", status=130).err == ""


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress_bar("Fitting"), stage("Folds", 2) as advance:
        advance()
        for _ in range(500 if terminal else 10):
            if "50%" not in screen.getvalue():
                time.sleep(0.02)
    assert ("Folds" in screen.getvalue()) == ("50%" in screen.getvalue()) == terminal
