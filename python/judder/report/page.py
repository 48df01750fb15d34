"""A builder of self-contained HTML pages. All content is escaped."""

import base64
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from html import escape
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from judder._validation import check_type
from judder.io.output_files import FileKind, check_outputs, replace_file
from judder.report.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OutputPath = str | PathLike[str]
Severity = Literal["fault", "uncertain", "neutral", "healthy"]
SEVERITY_ORDER = "fault", "uncertain", "neutral", "healthy"  # most urgent first; also CSS classes

_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
# The start of every page, which distinguishes a report from other HTML files.
_SIGNATURE = re.compile(
    r"<!doctype html>.*<header><h1>[^<]*</h1>\s*<span>judder · ".encode(), re.DOTALL
)
_MATPLOTLIB_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 8.5,
    "text.color": "#1c2530",
    "axes.edgecolor": "#9aa5b1",
    "axes.labelcolor": "#5b6776",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": "#5b6776",
    "ytick.color": "#5b6776",
    "legend.frameon": False,
}


def escape_unprintable(value: object) -> str:
    """Escape control characters and undecodable bytes, as in a Python string literal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def escape_mathtext(value: object) -> str:
    """Escape `value` for matplotlib, which parses text between dollar signs as a formula."""
    return escape_unprintable(value).replace("$", r"\$")


def get_axis(ax: "Axes | None") -> "Axes":
    """Return `ax`, or pyplot's current axes if it is None."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.gca()
    from matplotlib.axes import Axes

    check_type("ax", ax, Axes)
    return ax


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_SIGNATURE.match(file.read(1 << 16)))


REPORT_FILE = FileKind("a judder report", _is_report)


def check_report_path(path: OutputPath) -> None:
    """Raise a ValueError unless `path` has an HTML suffix and can be written without data loss."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"A report's path must end in .html, like report.html, got {path}.")
    check_outputs((path, REPORT_FILE))


class Page:
    """An HTML page, whose elements appear in the order in which they are added."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._elements: list[str] = []

    def add_verdict(self, headline: str, detail: str, severity: Severity = "neutral") -> None:
        """Add a banner in the color of `severity`."""
        content = _make_element("strong", headline) + _make_element("span", detail)
        self._elements.append(f'<p class="verdict {severity}">{content}</p>')

    def add_heading(self, text: str) -> None:
        """Add a section heading."""
        self._elements.append(_make_element("h2", text))

    def add_paragraphs(self, *texts: str) -> None:
        """Add a paragraph for each text."""
        self._elements += [_make_element("p", text) for text in texts]

    def add_warnings(self, texts: Iterable[str]) -> None:
        """Add a highlighted warning for each text."""
        for text in texts:
            content = _make_element("span", text)
            self._elements.append(f'<p class="warning uncertain"><b>Warning.</b> {content}</p>')

    def add_statistics(self, statistics: Mapping[str, object]) -> None:
        """Add a row of named values, omitting those that are None."""
        tiles = (
            f"<div>{_make_element('dt', name)}{_make_element('dd', value)}</div>"
            for name, value in statistics.items()
            if value is not None
        )
        self._elements.append(f"<dl>{''.join(tiles)}</dl>")

    def add_table(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[object]],
        severities: Sequence[Severity] = (),
        *,
        half_width: bool = False,
    ) -> None:
        """Add a table. A row's severity colors its second cell; numbers are right-aligned."""
        numeric_columns = Table(header, rows).numeric_columns
        css_classes = ["number" if name in numeric_columns else "" for name in header]

        def make_row(tag: str, cells: Sequence[object], severity: str) -> str:
            elements = (_make_element(tag, *cell) for cell in zip(cells, css_classes, strict=True))
            return f'<tr class="{severity}">{"".join(elements)}</tr>'

        body = (make_row("td", r, severities[k] if severities else "") for k, r in enumerate(rows))
        table = f"<table>{make_row('th', header, '')}{''.join(body)}</table>"
        self._elements.append(f'<div class="scroll {"half" * half_width}">{table}</div>')

    @contextmanager
    def add_figure(
        self, title: str, caption: str = "", *, half_width: bool = False, height: float = 2.6
    ) -> Iterator["Axes"]:
        """Yield axes to draw on, `height` inches high, and embed them as SVG on exit."""
        from matplotlib import style
        from matplotlib.figure import Figure

        image = BytesIO()
        with style.context(["default", _MATPLOTLIB_STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure((4.6 if half_width else 9.4, height), layout="constrained")
            yield figure.add_subplot()
            figure.savefig(image, format="svg", dpi=120, metadata={"Creator": None, "Date": None})
        data_url = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
        self._elements.append(
            f'<figure class="{"half" * half_width}"><figcaption>'
            f"{_make_element('b', title + '.')} {_make_element('span', caption)}</figcaption>"
            f'<img alt="{escape(escape_unprintable(title))}" src="{data_url}"></figure>'
        )

    def write_html(self, path: OutputPath) -> None:
        """Write the page to `path` atomically."""
        check_report_path(path)
        style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
        lines = [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_SECURITY_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"{_make_element('title', self.title)}<style>{style}</style></head><body>",
            f"<header>{_make_element('h1', self.title)}",
            f"<span>judder · {datetime.now().astimezone():%Y-%m-%d %H:%M %Z}</span></header><main>",
            *self._elements,
            "</main></body></html>",
        ]
        replace_file(path, "\n".join(lines).encode(), REPORT_FILE)


def _make_element(tag: str, text: object, css_class: str = "") -> str:
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{tag}{attribute}>{escape(escape_unprintable(text))}</{tag}>"
