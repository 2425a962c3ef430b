import signal
import subprocess
import sys

import pytest

from shrinkage.runtime.writing import replacing

ENDED_WHILE_WRITING = """
import signal, sys
from shrinkage.runtime.writing import replacing
with replacing(sys.argv[1]) as file:
    file.write("new")
    signal.raise_signal(signal.SIGTERM)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="a process is ended there without a signal")
def test_sigterm_still_ends_the_process_and_leaves_no_draft(tmp_path):
    (target := tmp_path / "model.json").write_text("old")
    ended = subprocess.run([sys.executable, "-c", ENDED_WHILE_WRITING, target])
    assert ended.returncode == -signal.SIGTERM
    assert (list(tmp_path.iterdir()), target.read_text()) == ([target], "old")


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_the_programs_own_handler_stays(handler, tmp_path):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with replacing(tmp_path / "model.json"):
            assert handler is signal.SIG_DFL or signal.getsignal(signal.SIGTERM) is handler
        assert signal.getsignal(signal.SIGTERM) is handler
    finally:
        signal.signal(signal.SIGTERM, before)
