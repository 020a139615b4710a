"""The flame graph's page in Debian's Firefox. test_flame.py has the details, in Chromium."""

import pytest

from harness.browser import box, boxes_script
from harness.build import need
from harness.firefox import Firefox
from harness.made_shop import TEMPLATES, write_shop

pytestmark = pytest.mark.firefox

BACKGROUND = "getComputedStyle(document.body).backgroundColor"
CONTROL = "\ue009"


def row(page, depth):
    return {each["name"]: round(each["width"])
            for each in page.evaluate(boxes_script()) if each["row"] == depth}


def test_the_page_draws_and_works(prof, tmp_path, cleanup):
    need("firefox-esr")
    prof.run("flame", write_shop(tmp_path / "shop"), "-o", "page.html")
    (tmp_path / "home").mkdir()
    page = Firefox(tmp_path / "home", cleanup)
    page.call("SetWindowRect", width=1280, height=900)
    page.call("Navigate", url=(tmp_path / "page.html").as_uri())
    assert row(page, 1) == {"cart": 40, "search": 30, "till": 20, "backup": 10}
    fills = page.evaluate("""[".u", ".p", ".c"].map((kind) =>
        getComputedStyle(document.querySelector(`#graph ${kind}`)).backgroundColor)""")
    assert len({*fills, "rgba(0, 0, 0, 0)"}) == 4
    assert page.text("#ticks").startswith("03:00:00 UTC")

    page.click(box(TEMPLATES[1]))
    page.click("#copy")
    page.type("#search", f"{CONTROL}v")
    assert page.evaluate("document.getElementById('search').value") == TEMPLATES[1]
    page.call("Back")
    assert (page.text("#matched"), row(page, 1)) == ("", {"search": 100})
    page.click("#invert")
    assert row(page, 1) == {TEMPLATES[-1]: 100}
    page.click("#reset")

    page.type("#search", "(malloc")
    assert page.text("#matched").startswith("Not a pattern")
    page.type("#search", f"{CONTROL}a")
    page.type("#search", r"(\w+:*)+fill")
    assert page.text("#matched").startswith("The pattern matched: 29.2% with callees")
    page.drag("#strip", 300)
    assert page.text("#range").startswith("--time 5,") and "backup" not in row(page, 1)

    first = page.evaluate(BACKGROUND)
    page.click("#theme")
    before = page.evaluate(BACKGROUND), row(page, 1)
    page.call("Refresh")
    assert (page.evaluate(BACKGROUND), row(page, 1)) == before and before[0] != first
