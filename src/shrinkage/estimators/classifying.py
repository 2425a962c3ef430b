"""What an estimator gains when its family is one of classes."""

from typing import Any

import numpy as np
from sklearn.utils import ClassifierTags

from shrinkage.errors import SettingError
from shrinkage.losses.base import Loss
from shrinkage.losses.named import loss_named
from shrinkage.model.fitted import Model
from shrinkage.model.prediction.outcomes import Answers, likeliest


def loss_of(estimator: Any) -> Loss:
    """A family that is misspelt is for `fit` to report."""
    try:
        return loss_named(estimator.family)
    except SettingError:
        return loss_named(None)


def has_classes(estimator: Any) -> bool:
    return loss_of(estimator).classes is not None


def has_events(estimator: Any) -> bool:
    return not loss_of(estimator).additive


def tagged(tags: Any, loss: Loss) -> Any:
    tags.target_tags.multi_output, tags.target_tags.positive_only = loss.quadratic, loss.logarithmic
    if loss.classes:
        tags.estimator_type, tags.regressor_tags = "classifier", None
        tags.classifier_tags = ClassifierTags(multi_class=loss.several)
    return tags


def accuracy(model: Model, answers: Answers) -> float:
    """A label that the fit never met is always missed. A share is right for those of its trials."""
    chosen, y = likeliest(model, answers.eta), answers.y
    two = model.loss.classes == "two"
    right = np.where(chosen, y, 1 - y) * (y >= 0) if two else chosen == y
    return float(np.average(right, weights=answers.weights))
