"""A treatment's effect, in words."""

from shrinkage.errors import counted
from shrinkage.model.effect import Estimate
from shrinkage.report.words.content import Content, Table
from shrinkage.report.words.wording import fixed, method_name, number, shortened


def effect_content(found: Estimate) -> Content:
    target, treatment = shortened(found.target, 48), shortened(found.treatment, 48)
    step = f"For {treatment} {found.step}" if found.step else f"For a rise of 1 in {treatment}"
    way = "lower" if found.coef < 0 else "higher"
    figures = list(map(number, (found.coef, found.stderr, found.lower, found.upper)))
    shares = [f"{max(each, 0):.0%}" for each in found.explained]
    answer = [
        f"{step}, {target} is {way} by {number(abs(found.coef))}, with the controls held still. "
        f"The 95% interval for the change is {figures[2]} to {figures[3]}"
        + ", so these rows cannot tell it from none" * (found.lower <= 0 <= found.upper)
        + ".",
        "It is a cause only if no confounder is missing from the controls, and none of them is "
        "itself an outcome of the treatment.",
        f"On held-out rows the controls explain {shares[0]} of {target}, and {shares[1]} of "
        f"{treatment}.",
    ]
    errors = f"clustered in {found.groups:,} groups" if found.groups else "robust"
    note = (
        f"Double machine learning, with the {method_name(found.method)}: the median of "
        f"{found.splits} splits into folds. The standard error is {errors}."
    )
    chance = "<0.0001" if found.pvalue < 1e-4 else fixed(found.pvalue, 4)
    head = ["treatment", "effect", "std. error", "lower", "upper", "p"]
    return Content(
        f"The effect of {treatment} on {target}",
        f"{counted(found.rows, 'row')}, {counted(found.controls, 'control')}",
        answer,
        found.cautions,
        [Table("Effect", head, [[treatment, *figures, chance]], note)],
        found.notes,
    )
