"""Staging a kernel: whether the job can be done where the data lies, and on which design."""

from shrinkage.arrays import is_sparse
from shrinkage.design.routes.base import Design
from shrinkage.design.routes.kernel import KernelDesign, Nystrom, NystromDesign, kernel_map
from shrinkage.design.sample import MOST_ROWS
from shrinkage.design.scaling import Scaling
from shrinkage.design.workspace import Workspace
from shrinkage.errors import DataError, SettingError
from shrinkage.messages import Argument, Message
from shrinkage.model.parts.kernels import Kernel
from shrinkage.runtime import memory
from shrinkage.runtime.devices import HOST
from shrinkage.settings import Settings

MATRICES_AT_ONCE = 7  # n×n: the kernel, LAPACK's workspace, and the best γ's eigenvectors

_USE_CENTRES = Message(
    "Pass ", Argument("centers", 1000), " or so, to use that many Nyström features."
)


def kernel_design(
    workspace: Workspace, settings: Settings, kernel: Kernel, centers: int | None
) -> tuple[Design, Scaling]:
    base, scaling = kernel_inputs(workspace, settings, kernel, centers)
    if centers is None:
        return KernelDesign(workspace.rows, kernel), scaling
    anchors = base.sample.batch[:centers]
    nystrom = Nystrom.of(kernel_map(kernel, anchors, base.margins, scaling), anchors)
    design = NystromDesign(nystrom, workspace.source, workspace.folds, workspace.seed)
    return design, Scaling.plain(design.margins.width, settings.fit_intercept)


def kernel_inputs(
    workspace: Workspace, settings: Settings, kernel: Kernel, centers: int | None
) -> tuple[Design, Scaling]:
    """The design of the inputs themselves, once it is known that the job can be done."""
    _require_room(workspace, kernel, centers)
    base = workspace.rows if workspace.source.loaded is not None else workspace.design
    scaling = workspace.scaling(settings, base, reference=False)
    if scaling.kept.any():
        raise SettingError("Kernel ridge has no coefficient for a column, so it cannot keep one.")
    return base, scaling


def _require_room(workspace: Workspace, kernel: Kernel, centers: int | None) -> None:
    batch, argument = workspace.source.loaded, Argument("centers")
    if kernel.name == "precomputed":
        if batch is None or centers is not None:
            raise SettingError(
                "A precomputed kernel must be in memory, and takes no ", argument, "."
            )
        if batch.X.shape[0] != batch.X.shape[1]:
            raise DataError(f"A precomputed kernel must be square, not {batch.X.shape}.")
    if centers is not None:
        if centers > MOST_ROWS:
            raise SettingError(argument, f" can be at most {MOST_ROWS:,}.")
        summaries = 2 * (workspace.folds.cells + 8) * centers**2
        memory.require(
            summaries, f"{centers:,} centres", Message("Use fewer ", argument, " or folds.")
        )
    elif batch is None:
        raise SettingError(
            "Kernel ridge needs its rows in memory, and these are streamed. ", _USE_CENTRES
        )
    else:
        rows = len(batch)
        copies = 3 * rows * batch.X.shape[1] if is_sparse(batch.X) else 0
        matrices = MATRICES_AT_ONCE * rows**2 if batch.device is HOST else 0
        memory.require(matrices + copies, f"The kernel matrix of {rows:,} rows", _USE_CENTRES)
