"""Which of the two exact searches a budget is spent on, if either.

A search is forecast by following one node at random for each depth. The median of several forecasts
is within about a factor of two, and a hopeless search finds less than exchanging columns does.
"""

from dataclasses import dataclass

from shrinkage.arrays import Array, Vector
from shrinkage.solvers.subsets.branches import Branch
from shrinkage.solvers.subsets.perspective import by_sizes, is_affordable
from shrinkage.solvers.subsets.workers import Search

HOPELESS = 1.5  # budgets; the middle forecast is seldom so much too high
GLANCE = 1 / 4  # of the work by sizes, for a search that would otherwise be given up


@dataclass(frozen=True)
class Effort:
    nodes: int
    forecast: bool  # with few columns, the search for all sizes just runs
    may_give_up: bool
    cross_products: bool  # they keep the digits of the RSS
    in_fold: bool  # so the fit to all the rows has a proof, which this one should not spoil

    def affords_a_glance(self, terms: int, best_rss: Vector) -> bool:
        work = GLANCE * self.nodes * terms**2
        return self.cross_products and is_affordable(terms, best_rss, work)

    def proves(self, branch: Branch, best_rss: Vector, best_lists: Array) -> bool:
        """It improves the best subsets in place."""
        search = Search(branch, best_rss, best_lists)
        if search.begin(self.nodes):
            return True
        if not self.forecast:
            return search.finish(self.nodes)
        needed = search.forecast(HOPELESS * self.nodes)
        hopeless = self.may_give_up and needed == HOPELESS * self.nodes
        work = min(needed, self.nodes) * len(branch.R) ** 2  # about a fifth of those nodes' time
        if hopeless and not self.in_fold:
            work *= GLANCE
        if self.cross_products and by_sizes(branch, best_rss, best_lists, work):
            return True
        return not hopeless and search.finish(self.nodes)
