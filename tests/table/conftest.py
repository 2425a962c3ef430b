import io

import numpy as np
import pytest

from shrinkage.cli import main


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shell(capsys):
    """Run a command, and give what it printed to each stream."""

    def shell(command, status=0):
        found = main(command.split())
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return shell


@pytest.fixture
def predicted(shell):
    """The command line's predictions, of which it must have no doubt."""

    def predicted(arguments):
        out, err = shell(f"predict {arguments}")
        assert "unseen" not in err
        return np.loadtxt(io.StringIO(out), skiprows=1)

    return predicted
