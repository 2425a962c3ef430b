"""Time shrinkage beside its peers, or beside another version of itself, on the same problem.

    python benchmarks/race.py lasso-wide pls [--only shrinkage,glmnet] [--seed 1]
    python benchmarks/race.py all --against ../earlier/src

Each time is the best of up to five runs in a process of its own. Peers other than scikit-learn come
from benchmarks/install-peers.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
from timing import COMPILED, machine
from workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("SHRINKAGE_PEERS", Path.home() / ".cache/shrinkage-peers"))
R_PEERS = {"cv.glmnet", "glmnet", "leaps", "pls", "quantreg"}
FIELD = {
    "lasso": ["glmnet", "adelie", "sklearn", "celer", "floor"],
    "ridge_loo": ["sklearn", "floor"],
    "ridge_targets": ["himalaya"],
    "pls": ["ikpls", "pls", "floor"],
    "pcr": ["sklearn", "pls", "floor"],
    "group": ["adelie"],
    "mcp": ["skglm"],
    "subset": ["leaps"],
    "kernel": ["himalaya", "floor"],
    "glm": ["glmnet", "adelie", "glum"],
    "quantile": ["quantreg"],
}


def write(problem, folder, for_r):
    X, sparse = problem.X, scipy.sparse.issparse(problem.X)
    spec = {
        "task": problem.task,
        "folds": problem.folds,
        "sparse": sparse,
        "shape": X.shape,
        "responses": problem.y[0].size,
        "settings": problem.settings,
    }
    (folder / "spec.json").write_text(json.dumps(spec, default=np.ndarray.tolist))
    np.save(folder / "y.npy", problem.y)
    if sparse:
        scipy.sparse.save_npz(folder / "X.npz", X)
    else:
        np.save(folder / "X.npy", X)
    if for_r:
        problem.y.T.copy().tofile(folder / "y.bin")
        if sparse:
            scipy.io.mmwrite(folder / "X.mtx", X)
        else:
            X.T.copy().tofile(folder / "X.bin")


def command_of(name):
    if name in R_PEERS:
        return [PEERS / "r/bin/Rscript", HERE / "contenders.R"]
    if name in ("shrinkage", "floor", "sklearn"):
        return [Path(sys.executable), HERE / "contenders.py"]
    environment = "pinned" if name in ("adelie", "celer") else "python"
    return [PEERS / environment / "bin/python", HERE / "contenders.py"]


def run(name, folder, limit, source=None):
    """`source` is a folder that holds another version of shrinkage."""
    program, script = command_of(name)
    if not program.exists():
        return {"failed": "not installed"}
    variables = os.environ | COMPILED | ({"PYTHONPATH": str(source)} if source else {})
    # Unlike subprocess's own limit, `timeout` also ends the tool's workers.
    command = ["timeout", str(limit), program, script, name, folder]
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    if done.returncode == 124:
        return {"failed": f"no answer in {limit} s"}
    if done.returncode:
        return {"failed": (done.stderr.strip().splitlines() or ["no message"])[-1]}
    return json.loads(done.stdout.strip().splitlines()[-1])


def beside_peers(problem, folder, args):
    field = ["shrinkage", *FIELD[problem.task]]
    names = [name for name in field if not args.only or name in args.only]
    write(problem, folder, for_r=bool(R_PEERS & set(names)))
    for name in names:
        yield name, run(name, folder, args.limit)


def beside_itself(problem, folder, args):
    """The two versions take turns, so that a busy spell slows both alike."""
    write(problem, folder, for_r=False)
    rounds = [
        [run("shrinkage", folder, args.limit, source) for source in (None, args.against)]
        for _ in range(args.rounds)
    ]
    for name, results in zip(("shrinkage", "other"), zip(*rounds, strict=True), strict=True):
        yield name, min(results, key=lambda result: result.get("seconds", np.inf))


def show(workload, results):
    ours = None
    for name, result in results:
        line = result.get("failed")
        if line is None:
            ours = result["seconds"] if name == "shrinkage" else ours
            ratio = f"{result['seconds'] / ours:7.2f}× ours" if ours else ""
            line = f"{result['seconds']:8.3f} s {ratio}   figure {result['figure']:.7g}"
        print(f"{workload:17} {name:10} {line}", flush=True)


def source_folder(text):
    if not Path(text, "shrinkage/__init__.py").exists():
        raise argparse.ArgumentTypeError(f"{text} does not hold the package: name a src folder")
    return Path(text).resolve()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="+", choices=[*WORKLOADS, "all"])
    rivals = parser.add_mutually_exclusive_group()
    rivals.add_argument("--only", type=lambda text: text.split(","), help="these tools alone")
    rivals.add_argument("--against", type=source_folder, help="the src folder of another version")
    parser.add_argument("--rounds", type=int, default=3, help="turns of each, with --against")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=150, help="seconds allowed for each tool")
    args = parser.parse_args()
    race = beside_itself if args.against else beside_peers
    print(machine())
    for workload in WORKLOADS if "all" in args.workloads else args.workloads:
        problem = WORKLOADS[workload](np.random.default_rng(args.seed))
        with tempfile.TemporaryDirectory() as folder:
            show(workload, race(problem, Path(folder), args))


if __name__ == "__main__":
    main()
