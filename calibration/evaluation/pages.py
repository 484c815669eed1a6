"""Fill the templates of model cards and reports."""

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from endoscore.calibration.evaluation.formats import shown


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("endoscore.calibration"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["figure"] = shown
    return environment.get_template(template).render(**values)
