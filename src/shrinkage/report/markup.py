"""The HTML templates. Whatever they print is escaped, so users' names stay text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from shrinkage.report.words.wording import printable

_TEMPLATES = Environment(
    loader=PackageLoader("shrinkage.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    # A stray surrogate could not be encoded, and a direction mark would reorder its neighbours.
    finalize=lambda value: printable(value) if type(value) is str else value,
)


def rendered(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
