"""One data set and its folds, shared by every method that is fitted to it."""

from shrinkage.design.base import Design
from shrinkage.design.build import build_design
from shrinkage.design.folds import Folds
from shrinkage.design.margins import Margins
from shrinkage.design.scaling import Scaling
from shrinkage.design.wide import WideDesign
from shrinkage.runtime.once import once
from shrinkage.settings import Settings
from shrinkage.table.source import Source


class Workspace:
    def __init__(self, source: Source, folds: Folds, seed: int, shared: bool = False) -> None:
        self.source, self.folds, self.seed = source, folds, seed
        self.shared = shared  # several methods will ask for the same training sets
        self._scalings: list[Scaling] = []

    @once
    def design(self) -> Design:
        return build_design(self.source, self.folds, self.seed)

    @once
    def rows(self) -> WideDesign:
        """The design that keeps the rows, whatever the data's shape."""
        return WideDesign(self.source, self.folds, self.seed)

    @property
    def margins(self) -> Margins:
        """Of the inputs and responses, from whichever design has read them."""
        return (self.rows if "rows" in vars(self) else self.design).margins

    def scaling(self, settings: Settings, design: Design, reference: bool) -> Scaling:
        """Equal scalings are one object, so that their methods share each training set."""
        scaling = Scaling.resolve(settings, self.source.schema, design.margins, reference)
        known = next((other for other in self._scalings if other.same_as(scaling)), None)
        if known is None:
            self._scalings.append(scaling)
        return known or scaling
