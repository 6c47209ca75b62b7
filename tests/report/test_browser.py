"""The pages in headless Chromium. Set SHOTCAST_CHROMIUM to use one that is not on the PATH."""

import pytest

DESKTOP, PHONE = 1200, 360
SMALLEST_TYPE = """texts => Math.min(...texts.map(
    text => parseFloat(getComputedStyle(text).fontSize) * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))"""
CUT_OFF = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.innerText.slice(0, 60))"
BRIGHTNESS = """(element, property) => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.fillStyle = getComputedStyle(element)[property];
    canvas.fillRect(0, 0, 1, 1);
    return canvas.getImageData(0, 0, 1, 1).data[1];
}"""


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_every_page_shows_its_figures_with_no_error_and_no_request(tab, pages, width):
    expected = {
        "assessment": ["growth", "sureness", "learning_curve", "ways", "class_map", "pairwise_cdnv", "ladder"],
        "validation": ["growth", "sureness"],
        "tags": ["growth", "sureness"],
        "skewed": ["trade", "growth", "sureness"],
        "comparison": ["classifiers", "classifier_gaps", "ranking", "gaps"],
        "status": ["growth", "sureness"],
        "run": ["training"],
        "sweep": ["training"],
        "figure": ["figure3"],
        "geometry": ["class_map", "pairwise_cdnv"],
        "ladder": ["ladder"],
    }
    messages, requests = [], []
    tab.on("console", lambda message: messages.append(message.text))
    tab.on("pageerror", messages.append)
    tab.on("request", lambda request: requests.append(request.url))
    tab.set_viewport_size({"width": width, "height": 800})
    for name, path in pages.items():
        tab.goto(path.as_uri())
        tab.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        shown = tab.locator("figure:has(svg:visible)").evaluate_all("all => all.map(each => each.dataset.figure)")
        assert shown == expected.get(name, [])
        assert tab.locator("svg:visible").count() == tab.locator("figure + details:has(td)").count() == len(shown)
        assert tab.locator("svg:visible text").evaluate_all(SMALLEST_TYPE) >= 8.5, name
        assert tab.evaluate("document.documentElement.scrollWidth") == width, name
        assert tab.locator(".scroll").evaluate_all(CUT_OFF) == [], name
        assert tab.locator("script").count() == 0
    assert messages == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri() for path in pages.values()]


def test_in_print_nothing_is_folded_away_or_cut_off(tab, pages):
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 688, "height": 1000})  # A4, within the margins
    for name, path in pages.items():
        tab.goto(path.as_uri())
        shown = tab.locator("td, .row, details p").evaluate_all("all => all.map(each => each.checkVisibility())")
        assert all(shown), name
        assert tab.locator(".scroll").evaluate_all(CUT_OFF) == [], name


def test_names_and_texts_show_as_typed(tab, pages, odd_names):
    tab.goto(pages["assessment"].as_uri())
    for place in ("[data-figure=pairwise_cdnv] svg.wide text", "td bdi"):
        assert set(odd_names) <= set(tab.locator(place).all_text_contents())
    assert tab.locator(".row p").first.inner_text().endswith('.png"> 日本語')
    assert tab.locator("img").count() == 0
    tab.goto(pages["comparison"].as_uri())
    assert set(odd_names[:2]) <= set(tab.locator("svg.wide text").all_text_contents())
    assert odd_names[0] in tab.locator(".answer").inner_text()


@pytest.mark.parametrize(
    ("media", "scheme", "dark"), [("screen", "light", False), ("screen", "dark", True), ("print", "dark", False)]
)
def test_figures_follow_dark_mode_but_print_on_white(tab, pages, media, scheme, dark):
    tab.emulate_media(media=media, color_scheme=scheme)
    tab.goto(pages["assessment"].as_uri())
    paper = tab.locator(".shotcast").evaluate(BRIGHTNESS, "backgroundColor")
    ink = tab.locator("svg.wide text", has_text="measured").first.evaluate(BRIGHTNESS, "fill")
    assert (ink - paper if dark else paper - ink) > 150


def test_a_result_and_the_notebook_around_it_keep_their_own_styles(tab, results):
    notebook = "<style>.output table td { color: red }</style><div class=output><h1>a</h1><table><td>b</table><svg/>"
    styles = """all => all.map(each => getComputedStyle(each)).map(
        style => [style.font, style.color, style.margin, style.padding, style.display, style.strokeLinejoin])"""
    around = tab.locator("body, h1, table, td, svg").and_(tab.locator(":not(.shotcast *)"))
    tab.set_content(notebook)
    before = around.evaluate_all(styles)
    tab.set_content(notebook + results["ladder"]._repr_html_())
    assert around.evaluate_all(styles) == before
    assert tab.locator(".shotcast svg:visible").count() == 1
    assert tab.locator(".shotcast td").first.evaluate("cell => getComputedStyle(cell).color") != "rgb(255, 0, 0)"
