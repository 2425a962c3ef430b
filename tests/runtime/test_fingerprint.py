import os
import subprocess
import sys

KERNEL = """
from shrinkage.runtime.jit import kernel
from own.factors import FACTOR

@kernel
def scaled(x):
    return FACTOR * x
"""


def test_a_change_in_another_file_is_compiled_in(tmp_path):
    (package := tmp_path / "own").mkdir()
    (package / "loops.py").write_text(KERNEL)
    environment = os.environ | {"SHRINKAGE_COMPILE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    for factor in 2, 3:
        (package / "factors.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-c", "from own.loops import scaled; print(scaled(1))"]
        assert int(subprocess.check_output(command, cwd=tmp_path, env=environment)) == factor
