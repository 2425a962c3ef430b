"""The methods, and the flags of their own."""

from argparse import SUPPRESS, ArgumentParser
from functools import partial

from shrinkage.cli import values
from shrinkage.messages import flag

METHODS = {
    "ols": "least squares, with the classical table",
    "subset": "the best subset of columns, by branch and bound",
    "forward": "forward stepwise selection",
    "backward": "backward stepwise selection",
    "ridge": "a penalty on the squares of the coefficients",
    "bayes": "ridge as a posterior, its variances from the evidence",
    "lasso": "a penalty on their sizes, which sets some to zero",
    "enet": "the elastic net: both penalties",
    "pcr": "principal components regression",
    "pls": "partial least squares",
    "kernel": "kernel ridge, for curves and interactions",
}
KERNELS = ("rbf", "laplacian", "polynomial", "linear")

# Argument: how it is read, its placeholder and its help. Without a reader it is a switch.
METHOD_ARGUMENTS = {
    "lam": (values.penalties, "X", "ridge, lasso, enet, kernel: the penalty; for lasso and enet, "
            "'knots' tunes over the path's breakpoints"),
    "bound": (values.numbers, "X", "ridge, lasso: the largest norm, in place of --lam"),
    "df": (values.numbers, "X", "ridge: the degrees of freedom, in place of --lam"),
    "ridge_lam": (values.numbers, "X", "enet: the ridge penalty"),
    "positive": (None, None, "lasso, enet: allow no negative coefficient"),
    "relax": (None, None, "lasso, enet: refit the selection by least squares"),
    "size": (values.counts, "N", "subset, forward, backward: the number of columns"),
    "p_value": (values.numbers, "X", "forward, backward: select by F tests at this level"),
    "max_nodes": (values.whole, "N", "subset: the budget of each search"),
    "n_components": (values.counts, "N", "pcr, pls: the number of components"),
    "sigma2": (values.numbers, "X", "bayes: the variance of the noise"),
    "tau2": (values.numbers, "X", "bayes: the variance of the prior"),
    "kernel": (values.one_of(KERNELS), "NAME",
               "kernel: rbf (default), laplacian, polynomial or linear"),
    "gamma": (values.numbers, "X", "kernel: what multiplies the distance or product"),
    "degree": (values.whole, "N", "kernel: the polynomial's degree (default 3)"),
    "coef0": (values.number, "X", "kernel: the polynomial's constant (default 1)"),
    "centers": (values.whole, "N", "kernel: approximate with N centres, for many rows"),
}  # fmt: skip


def add_method_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "the method's own",
        "Left out, a penalty or size is tuned. One value is fitted as it is. A list\n"
        "(1,10,100), a range of counts (1-10) or a trailing comma (3,) is tuned over.",
    )
    for name, (read, metavar, text) in METHOD_ARGUMENTS.items():
        flags = dict.fromkeys([flag(name), "--" + name.replace("_", "-")])
        add = partial(group.add_argument, *flags, dest=name, default=SUPPRESS, help=text)
        if read is None:
            add(action="store_true")
        else:
            add(type=read, metavar=metavar)
