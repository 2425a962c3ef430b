"""From each method's error in each fold to a ranking that can be defended."""

import numpy as np
from scipy.special import stdtrit

from shrinkage.arrays import Mask, Matrix, Vector, ratio
from shrinkage.model.fitted import Model
from shrinkage.model.standings import Baseline, Standing, Standings
from shrinkage.report.words.measures import is_unshrunk, risk_name
from shrinkage.tuning.trial import standard_error

NEGLIGIBLE = 1e-3  # of the least risk


def judged(
    models: dict[str, Model], by_fold: Matrix, baseline: Vector, weights: Vector, notes: list[str]
) -> Standings:
    """`by_fold` is (methods, folds), and `baseline` the same for the model with no inputs."""
    measured = ~np.isnan(baseline)  # a fold of one class has no AUC
    by_fold, baseline, weights = by_fold[:, measured], baseline[measured], weights[measured]
    risks, names = by_fold @ weights / weights.sum(), list(models)
    least = best = int(np.argmax(risks <= risks.min() * (1 + 1e-10)))
    robust, negligible = models[names[least]].loss.robust, NEGLIGIBLE * risks[least]
    if robust:  # a wild row adds to the risk, and not to the gain
        gain = np.average(baseline, weights=weights) - risks[least]
        negligible = min(negligible, NEGLIGIBLE * max(gain, 0))
    tied, _ = _ties(by_fold, risks, least, negligible)
    for place, model in enumerate(models.values()):
        as_good = risks[place] <= risks[least] + negligible or is_unshrunk(models[names[least]])
        if best == least and tied[place] and as_good and _is_plain(model):
            best = place
    tied, unproved = _ties(by_fold, risks, best, negligible)
    gaps = np.where(np.abs(risks - risks[best]) > 1e-10 * risks[best], risks - risks[best], 0)
    stderrs, paired = standard_error(by_fold.T), standard_error((by_fold - by_fold[best]).T)
    columns = (values.tolist() for values in (risks, stderrs, gaps, paired, tied))
    dfs = [float(np.mean(model.df)) for model in models.values()]
    table = tuple(Standing(*row) for row in zip(names, *columns, dfs, strict=True))
    erratic = tuple(names[place] for place in np.flatnonzero(unproved & ~tied))
    against = _against(baseline, by_fold[best], weights, robust)
    measure = risk_name(models[names[0]])
    return Standings(table, by_fold, table[best], erratic, against, tuple(notes), measure)


def _is_plain(model: Model) -> bool:
    """With no penalty, and with coefficients that the rows settle."""
    return "errors" in model.arguments and not any(
        np.isnan(value).any() for name, _, value in model.result.items() if name == "stderr"
    )


def _ties(by_fold: Matrix, risks: Vector, best: int, negligible: float) -> tuple[Mask, Mask]:
    """Those that are tied with the best, and those that a paired t test cannot tell from it.

    An erratic method would pass that test for its own noise. So a tied one must also lie within
    the best's own standard error, and ahead of every method that is not tied.
    """
    gaps, paired = risks - risks[best], standard_error((by_fold - by_fold[best]).T)
    unproved = gaps <= stdtrit(by_fold.shape[1] - 1, 0.975) * paired
    close = (unproved & (gaps <= standard_error(by_fold[best]))) | (gaps <= negligible)
    return close & (risks <= risks[~close].min(initial=np.inf)), unproved


def _against(baseline: Vector, best: Vector, weights: Vector, robust: bool) -> Baseline:
    """Each fold's gain is a share of its own errors, so that one hard fold cannot hide the rest.

    Under a `robust` loss a wild row adds to the errors and not to the gain, so that is not done.
    """
    risk, least = (float(each @ weights / weights.sum()) for each in (baseline, best))
    gains = ratio(baseline - best, risk if robust else np.abs(baseline) + np.abs(best))
    clear = gains.mean() > stdtrit(len(gains) - 1, 0.95) * standard_error(gains) + 1e-10
    return Baseline(risk, float(standard_error(baseline)), bool(clear and least < risk))
