"""The one place where tests reach inside to choose a route, so that a small table can try it.

Each switch sets some names under `shrinkage`. None takes a function away: to reach it then fails.
"""

from contextlib import ExitStack, contextmanager
from math import inf
from pkgutil import resolve_name
from unittest import mock


def _giving(value):
    return lambda *_: value


def _design(name):
    return {"design.workspace.build_design": lambda *given: resolve_name(name)(*given)}


_LARGE = {
    "solvers.paths.oracles.sweeps.CHEAP_HESSIAN": 0,
    "solvers.paths.oracles.choose.LEAST_SCREENED": 0,
    "solvers.paths.oracles.summaries.LEAST_SCREENED": 0,
    "design.routes.swept.MOST_COPIED": 0,
    "design.sample.MOST_ROWS": 100,
}

SWITCHES = {
    # Reading
    "streaming": {"table.intake.opening.LOADED_BYTES": 0},
    "streaming past 1 kB": {"table.intake.opening.LOADED_BYTES": 1000},
    "small batches": {"files.part.BATCH_BYTES": 0},
    "dense indicators": {"table.cells.schema.MOST_DENSE": inf},
    "a machine of 100 MB": {"runtime.memory.machine_bytes": _giving(10**8)},
    "a machine of 5 MB": {"runtime.memory.machine_bytes": _giving(5 * 10**6)},
    "no room": {"runtime.memory.fits": _giving(False)},
    # Problems
    "summaries": _design("shrinkage.design.routes.tall.TallDesign"),
    "rows": _design("shrinkage.design.routes.wide.WideDesign"),
    "products alone": {"design.problems.rows.RowProblem.decomposable": False},
    "large past rank 50": {"design.problems.base.LARGE_RANK": 50},
    "large past rank 100": {"design.problems.base.LARGE_RANK": 100},
    "levels as any columns": {"design.problems.base.MANY_LEVELS": inf},
    "dear spectra": {"design.problems.costs.eigenpairs": _giving(1e12)},
    "fairly dear spectra": {"design.problems.costs.eigenpairs": _giving(1e8)},
    "dear factors": {"design.problems.costs.cholesky": _giving(inf)},
    "few products": {"solvers.ridge.cheapest.LEAST_STEPS": 0},
    "shifted inverses": {
        "design.problems.lanczos.leading_eigenpairs": None,
        "design.problems.lanczos.expected_cost": _giving(0),
    },
    "folds judged by coefficients": {
        "design.problems.rows.RowProblem.held_out_scores": _giving(None),
        "solvers.directions._is_quicker_by_spectrum": _giving(False),
    },
    "few loadings": {"methods.pcr.MOST_LOADINGS": 50},
    "few refits": {"methods.pcr.FIRST_REFITS": 12},
    # Paths
    "shared Hessians and working sets": _LARGE,
    "descent by rows": _LARGE
    | {
        "solvers.paths.oracles.choose.MOST_FORMED": 0,
        "solvers.paths.oracles.sweeps.MOST_FORMED": 0,
        "solvers.paths.quadratic.model.FEW": 0,
        "solvers.paths.quadratic.exact.FEW": 0,
    },
    "the dual": {"solvers.paths.covariance.FEW_ACTIVE": 0},
    "no dual": {"solvers.paths.covariance.LEAST_RIDGE": inf},
    "two Newton steps": {"solvers.paths.newton.MOST_ROUNDS": 2},
    "banded simplex": {
        "solvers.simplex.simplex.LEAST_BAND": 5,
        "solvers.simplex.at_once.MOST_ENTRIES": 0,
        "solvers.simplex.vertices.FEW_TERMS": 1,
        "solvers.simplex.vertices.LEAST_ADDED": 1,
        "solvers.simplex.vertices.LEAST_THINNED": 1,
    },
    "estimated traces": {"solvers.solution.MOST_INVERTED": 0, "solvers.degrees.MOST_EXACT_WORK": 0},
    "few hazards kept": {"solvers.inference.hazards.MOST_KEPT": 0},
    # Subsets
    "exchanges": {"solvers.subsets.exact.QUICKLY_SEARCHED": 0},
    "workers meeting at each node": {"solvers.subsets.workers.SHORTEST": 1},
    "one tree for all sizes": {"solvers.subsets.effort.by_sizes": _giving(False)},
    "a search for each size": {
        "solvers.subsets.workers.Search.finish": None,
        "solvers.subsets.workers.Search.forecast": lambda self, enough: enough,
    },
    "no block steps": {"solvers.subsets.blockwise.Blockwise.if_quicker": _giving(None)},
    # Dear work that a route is there to save
    "no root": {"design.problems.rows.RowProblem.root": None},
    "no root of candidates": {"solvers.subsets.candidates.Candidates.root": None},
    "no search of all columns": {"solvers.subsets.exact.whole": None},
    "no SVD": {"design.problems.rows.RowProblem._careful_spectrum": None},
    "no whole spectrum": {"design.problems.decompose.eigenpairs": None},
    "no rough eigenvectors": {"design.problems.lanczos.approached": None},
    "no new folds": {"design.routes.wide.WideDesign.refolded": None},
    "no fit": {"cli.train.fit_on": None},
}


@contextmanager
def forced(*switches):
    with ExitStack() as stack:
        for switch in switches:
            for name, value in SWITCHES[switch].items():
                stack.enter_context(mock.patch(f"shrinkage.{name}", value))
        yield
