"""One data set and its folds, shared by every method that is fitted to it."""

import warnings
import weakref
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from numbers import Integral

import numpy as np

from shrinkage.arguments import Steps
from shrinkage.design.folds import Folds
from shrinkage.design.routes.base import Design
from shrinkage.design.routes.choose import build_design, stream_design
from shrinkage.design.routes.family import swept_design
from shrinkage.design.routes.wide import WideDesign
from shrinkage.design.scaling import Scaling
from shrinkage.errors import DataWarning
from shrinkage.losses.base import Loss
from shrinkage.runtime import blas
from shrinkage.runtime.once import once
from shrinkage.settings import Settings
from shrinkage.table.intake.inputs import Inputs
from shrinkage.table.readings import readings
from shrinkage.table.source import Source
from shrinkage.terms.spectra import steps_of


class Workspace:
    _opened: tuple[Inputs, Settings, Callable[[Source], "Workspace"]]

    def __init__(self, source: Source, folds: Folds, seed: int, shared: bool = False) -> None:
        self.source, self.folds, self.seed = source, folds, seed
        self.shared = shared  # several methods will ask for the same training sets
        self._scalings: list[Scaling] = []
        self._variants: dict[object, Workspace] = {}
        self._streamed = None if source.loaded is not None else stream_design(source, folds, seed)

    @classmethod
    def open(
        cls, inputs: Inputs, settings: Settings, arrange: Callable[[Source], "Workspace"]
    ) -> "Workspace":
        """The workspace that `arrange` makes of the data. A stream has by then been read once."""
        blas.claim_buffers()
        counted = not (settings.cv is None or isinstance(settings.cv, Integral))
        steps = steps_of(settings.preprocess)
        sources = readings(inputs, settings.missing, settings.fit_intercept, counted, steps)
        workspaces = (arrange(source.on(settings.device)) for source in sources)
        workspace = next(each for each in workspaces if each._is_sound)
        workspace._opened = inputs, settings, arrange
        return workspace

    def variant(self, preprocess: Steps, learns_terms: bool) -> "Workspace":
        """The same rows in the same folds, read for a method that needs them otherwise."""
        inputs, settings, arrange = self._opened
        key = tuple(map(str, steps_of(preprocess))), learns_terms
        if key == (tuple(map(str, steps_of(settings.preprocess))), inputs.learns_terms):
            return self
        if key not in self._variants:
            settings = replace(settings, preprocess=preprocess)
            if learns_terms:
                inputs, settings = inputs.to_learn_from(), settings.with_own_gaps()
            # What it would say of the columns has been said.
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                self._variants[key] = own = self.open(inputs, settings, arrange)
            own.settle(self.source.target.loss)
        return self._variants[key]

    @property
    def loss(self) -> Loss:
        return self.source.target.loss

    @property
    def _is_sound(self) -> bool:
        return self.source.loaded is not None or self._streamed is not None

    @once
    def design(self) -> Design:
        return self._streamed or build_design(self.source, self.folds, self.seed)

    def settle(self, loss: Loss) -> None:
        """Put a loss whose argument was found from the data in the place of the one named."""
        self.source = self.design.source = self.source.under(loss)
        vars(self).pop("under_loss", None)

    def under(self, loss: Loss) -> "Workspace":
        """The same rows under another such loss. What is known of their inputs is shared."""
        if loss == self.source.target.loss:
            return self
        design, other = copy(self.design), copy(self)
        vars(other)["design"] = design
        other.settle(loss)
        return other

    def for_null(self) -> "Workspace":
        """In which a fit with no inputs is judged."""
        rows = self.inputs.sample.batch
        if not (loss := self.source.target.loss).has_levels:
            return self
        offset = np.zeros(len(rows)) if rows.offsets is None else rows.offsets
        return self.under(loss.for_null(rows.responses[:, 0], rows.row_weights, offset))

    @once
    def under_loss(self) -> Design:
        """The design that the target's loss is fitted on."""
        if self.source.target.loss.quadratic:
            return self.design
        design = swept_design(self.design)
        # Its problems refer back to it, and that cycle would keep the data until it is collected.
        weakref.finalize(self, design.forget_problems)
        return design

    @once
    def rows(self) -> WideDesign:
        """The design that keeps the rows, whatever the data's shape."""
        return WideDesign(self.source, self.folds, self.seed)

    @property
    def inputs(self) -> Design:
        """Whichever design has read the inputs and responses themselves."""
        return self.rows if "rows" in vars(self) else self.design

    def scaling(self, settings: Settings, design: Design, reference: bool) -> Scaling:
        return self.known(Scaling.resolve(settings, self.source.schema, design.margins, reference))

    def known(self, scaling: Scaling) -> Scaling:
        """Equal scalings are one object, so that their methods share each training set."""
        known = next((other for other in self._scalings if other.same_as(scaling)), None)
        if known is None:
            self._scalings.append(scaling)
        return known or scaling
