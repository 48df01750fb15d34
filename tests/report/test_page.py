import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from judder.report.page import Page, escape_mathtext, escape_unprintable

SPECIAL_CHARACTERS = "<script>x</script>\"><b a='$\\frac$ & 轴承 \x1b[2J \udcff"


class ParsedHtml(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def render_page(text, path):
    page = Page(text)
    page.add_verdict(text, text, "fault")
    page.add_heading(text)
    page.add_paragraphs(text)
    page.add_warnings([text])
    page.add_statistics({text: text})
    page.add_table([text], [[text]])
    with page.add_figure(text, text) as ax:
        ax.set_xlabel(escape_mathtext(text))
    page.write_html(path)
    return path.read_text(encoding="utf-8")


@pytest.mark.filterwarnings("error")
def test_user_text_is_escaped_in_the_page_and_its_plots(tmp_path):
    html = render_page(SPECIAL_CHARACTERS, tmp_path / "a.html")
    assert ParsedHtml(html).tags == ParsedHtml(render_page("inner", tmp_path / "b.html")).tags
    assert ParsedHtml(html).texts.count(escape_unprintable(SPECIAL_CHARACTERS)) == 12
    [image] = re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', html)
    assert (
        escape_unprintable(SPECIAL_CHARACTERS)
        in ElementTree.fromstring(base64.b64decode(image)).itertext()
    )


def test_page_has_no_external_references(tmp_path):
    html = render_page("inner", tmp_path / "a.html")
    assert not re.search(r'href=|src="(?!data:)|url\(|@import', html)


def test_report_never_replaces_a_recording(tmp_path):
    recording = tmp_path / "pump.csv"
    recording.write_text("1\n2\n")
    with pytest.raises(ValueError, match=r"report\.html"):
        Page("title").write_html(recording)
    assert recording.read_text() == "1\n2\n"
