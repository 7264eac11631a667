"""A study or a comparison as one HTML file that holds its own styles, scripts and Plotly."""

from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from markupsafe import Markup

from stepwell.frontend.templating import STYLE_SHEETS, render

STATIC = Path(__file__).parent / "static"
Json = dict[str, Any]


def plotly_script() -> str:
    script = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(script)).read_text(encoding="utf-8")


def study_report(study: Json, details: Sequence[Json], record: Json) -> str:
    return _report("study_report", study["name"], view=study, details=details, record=record)


def comparison_report(title: str, view: Json) -> str:
    return _report("comparison_report", title, view=view)


def _report(template: str, title: str, **context: Any) -> str:
    def joined(*names: str) -> Markup:
        return Markup("\n".join((STATIC / name).read_text(encoding="utf-8") for name in names))

    return render(
        template,
        title=title,
        styles=joined(*(f"css/{sheet}.css" for sheet in STYLE_SHEETS)),
        script=joined("js/theme.js", "js/report.js"),
        plotly=Markup(plotly_script()),
        here=None,
        **context,
    )
