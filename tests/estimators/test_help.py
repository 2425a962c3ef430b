"""Each estimator's docstring stands alone."""

import doctest
import inspect
import typing

import pytest
from routes import frame
from tables import correlated

import shrinkage as sh
from shrinkage.estimators.base import Regressor

KINDS = [each for name in sh.__all__ if inspect.isclass(each := getattr(sh, name))]
each_estimator = pytest.mark.parametrize("kind", [k for k in KINDS if issubclass(k, Regressor)])


@each_estimator
def test_it_explains_every_argument_and_attribute(kind):
    X, y = correlated()
    model = kind().fit(frame(X), y)
    fitted = [name for name in vars(model) if name.endswith("_") and not name.startswith("_")]
    assert [
        name for name in [*model.get_params(), *fitted] if f" {name}: " not in kind.__doc__
    ] == []
    assert "inimise Σ" in kind.__doc__


@each_estimator
def test_its_example_runs(kind):
    example = doctest.DocTestParser().get_doctest(kind.__doc__, {}, kind.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


@each_estimator
def test_no_argument_is_untyped(kind):
    assert typing.Any not in [
        each.annotation for each in inspect.signature(kind).parameters.values()
    ]
