"""When a kernel is compiled, and that it runs whatever is the matter with the compiler."""

import errno
import sys
import threading
from contextlib import nullcontext
from functools import partial
from itertools import count
from types import ModuleType, SimpleNamespace

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile
from scipy.sparse import csc_array
from tables import assert_close, correlated

import shrinkage as sh
from shrinkage.runtime import allowance, compiler, jit, progress

SOURCE = """
from numba.extending import intrinsic
from shrinkage.runtime.jit import helper, kernel, with_twin

@helper
def square(x):
    return x * x

@kernel
def squares(x):
    total = 0.0
    for each in x:
        total += square(each)
    return total

@intrinsic
def outdated(typing, x):
    return x(x), lambda context, builder, signature, arguments: builder.gone()

@kernel
def alone(x):
    return outdated(x[0])

@with_twin(lambda x: x[0])
@kernel
def paired(x):
    return outdated(x[0])
"""
SMALL, LARGE = np.ones(3), np.ones(jit.SMALL_FOR_LOOPS + 1)


@pytest.fixture
def new_process(tmp_path, monkeypatch):
    """Gives the kernels as a new process finds them, after the last one has exited."""
    (source := tmp_path / "loops.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(jit, "_ASKED_TO_COMPILE", False)
    monkeypatch.setattr(allowance, "atexit", SimpleNamespace(register=(at_exit := []).append))

    def start():
        while at_exit:
            at_exit.pop()()
        monkeypatch.setattr(jit, "_met_large_data", threading.Event())
        progress._log_once.cache_clear()
        loops = ModuleType("loops")
        monkeypatch.setitem(sys.modules, "loops", loops)
        exec(compile(SOURCE, source, "exec"), vars(loops))
        return loops

    return start


def how_it_ran(kernel):
    stats = kernel.compiler.dispatcher().stats
    return "compiled" if stats.cache_misses else "loaded" if stats.cache_hits else "plain"


def test_small_data_does_not_wait_and_large_data_is_compiled_for_once(new_process, caplog):
    squares = new_process().squares
    assert (squares(SMALL), how_it_ran(squares), caplog.messages) == (3, "plain", [])
    assert (squares(LARGE), how_it_ran(squares)) == (len(LARGE), "compiled")
    squares = new_process().squares
    assert (squares(SMALL), how_it_ran(squares)) == (3, "loaded")
    (message,) = caplog.messages
    assert "compiling" in message


def test_a_front_end_is_told_instead(new_process, caplog):
    stages = []
    with progress.listening(lambda name, steps: nullcontext(stages.append(name))):
        new_process().squares(LARGE)
    assert (stages, caplog.messages) == (["Compiling, once"], [])


def test_small_calls_that_add_up_are_compiled_for(new_process, monkeypatch):
    clock = count(step=allowance.SECONDS / 2)
    monkeypatch.setattr(allowance, "time", SimpleNamespace(thread_time=clock.__next__))
    squares = new_process().squares
    ran = [(squares(SMALL), how_it_ran(squares)) for _ in range(3)]
    assert ran == [(3, "plain"), (3, "plain"), (3, "compiled")]


def test_a_small_job_that_is_repeated_ends_up_compiled(new_process):
    ran = []
    for _ in range(10):
        squares = new_process().squares
        assert squares(SMALL) == 3
        ran.append(how_it_ran(squares))
    assert ran == ["plain"] * 8 + ["compiled", "loaded"]


@pytest.mark.parametrize(
    ("files", "left"), [("*.nbi", b""), ("*.nbc", b""), ("*.nbi", b"junk"), ("*.seconds", b"")]
)
def test_a_damaged_cache_is_mended(files, left, new_process, tmp_path):
    new_process().squares(LARGE)
    assert [file.write_bytes(left) for file in tmp_path.rglob(files)]
    assert new_process().squares(LARGE) == len(LARGE)
    squares = new_process().squares
    assert (squares(SMALL), how_it_ran(squares)) == (3, "loaded")


@pytest.mark.parametrize("earlier", [[], [LARGE.astype(np.float32)]], ids=["at once", "later"])
def test_a_cache_that_cannot_be_written_is_done_without(earlier, new_process, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    squares = new_process().squares
    assert all(map(squares, earlier))
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full)
    assert (squares(LARGE), how_it_ran(squares)) == (len(LARGE), "compiled")


def test_with_no_folder_for_a_cache(new_process, tmp_path, monkeypatch):
    for name in ("cache", "__pycache__", "home"):
        (tmp_path / name).touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    squares = new_process().squares
    assert (squares(SMALL), squares(LARGE)) == (3, len(LARGE))
    assert squares.compiler.cache_folder() is None


def test_without_numbas_private_options(new_process, monkeypatch):
    options = numba.core.registry.cpu_target.options
    for name in compiler._PRIVATE:
        monkeypatch.setattr(options, name, None)
    squares = new_process().squares
    assert (squares(LARGE), how_it_ran(squares)) == (len(LARGE), "compiled")
    assert not compiler._PRIVATE & squares.compiler.dispatcher().targetoptions.keys()


def test_llvm_code_that_does_not_compile_gives_way_to_its_twin(new_process):
    loops, x = new_process(), np.full(jit.SMALL_FOR_A_TWIN + 1, 7.0)
    assert loops.paired(x) == loops.paired(x) == 7
    with pytest.raises(AttributeError, match="gone"):
        loops.alone(x)


def test_with_the_compiler_switched_off(new_process, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    loops = new_process()
    assert (loops.squares(LARGE), loops.paired(SMALL)) == (len(LARGE), 1)


def _tall(order):
    X, y = correlated(60, 7)
    return np.asarray(X, order=order), y


def _compared():
    comparison = sh.compare(*_tall("C"), cv=3)
    return np.array([comparison[method].coef_ for method in comparison])


def _levels(rows, levels):
    codes = np.arange(rows) % levels
    X = csc_array((np.ones(rows), (np.arange(rows), codes)))
    return X[:, 1:], np.random.default_rng(0).poisson(1 + codes)


def _survival():
    X, y = correlated(40, 4)
    return X, np.column_stack([np.exp(-y / y.std()), np.arange(40) % 4 > 0])


JOBS = {
    "compare": _compared,
    "by column": lambda: sh.Stepwise().fit(*_tall("F")).coef_,
    "refined": lambda: sh.LeastSquares().fit(*_tall("C")).coef_,
    "wide": lambda: sh.Lasso(cv=3).fit(*correlated(20, 60)).coef_,
    "dual": lambda: sh.ElasticNet(0.01, 20).fit(*correlated(6, 250)).coef_,
    "sparse": lambda: sh.Lasso(cv=3).fit(csc_array(X := correlated(20, 60)[0]), X[:, 0]).coef_,
    "levels": lambda: sh.Lasso([2.0, 1.0], family="poisson", cv=2).fit(*_levels(200, 8)).coef_,
    "cox": lambda: sh.Lasso(0.5, family="cox").fit(*_survival()).coef_,
    "quantile": lambda: sh.Lasso(0.5, family="quantile").fit(*_tall("C")).coef_,
}


@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_the_kernels_give_the_same_fit_as_python(job, monkeypatch):
    compiled = job()
    monkeypatch.setattr(jit.Kernel, "__call__", jit.Kernel.plain)
    assert_close(job(), compiled, 1e-10)


@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("kind", [sh.Lasso, partial(sh.GroupLasso, blocks=np.arange(24) // 3)])
def test_the_kernels_take_the_same_steps_as_python(kind, monkeypatch):
    """An exact finish would hide wrong steps, so this looks at the rest of the curve."""
    X, y = correlated(16, 24)

    def risk():
        lams = np.geomspace(12, 3, 14)
        return kind(lam=lams, family="binomial", cv=2).fit(X, y > np.median(y)).tuning_.risk

    compiled = risk()
    monkeypatch.setattr(jit.Kernel, "__call__", jit.Kernel.plain)
    assert risk() == pytest.approx(compiled, rel=1e-6)
