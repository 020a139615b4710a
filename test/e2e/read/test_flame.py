"""prof flame and prof diff -o: the page in headless Chromium, and the SVG in an XML parser."""

import re
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest

from harness.browser import Browser, what_is_missing
from harness.build import WORKLOADS
from harness.made_up import Work, write_recording
from harness.odd_names import ODD_NAMES, SAMPLES_EACH, assert_plain_text, write_odd_recording

SVG = "{http://www.w3.org/2000/svg}"
STACKS = "main;parse;copy 30\nmain;parse 10\nmain;draw;copy 20\nmain;draw;walk;walk;read_[k] 40\n"
CHANGED = "main;parse;copy 300\nmain;parse 100\nmain;draw;walk;walk;read_[k] 410\nmain;new 190\n"


@pytest.fixture(scope="module")
def browser():
    if what_is_missing():
        pytest.skip(f"needs {what_is_missing()}")
    with ExitStack() as cleanup:
        yield Browser(cleanup)


@pytest.fixture
def show(prof, browser, tmp_path):
    (tmp_path / "stacks").write_text(STACKS)
    (tmp_path / "changed").write_text(CHANGED)
    write_odd_recording(tmp_path / "odd")

    def run(*args, status=0):
        prof.run(*args, "-o", "page.html", status=status)
        browser.open(tmp_path / "page.html")
        return browser
    return run


def row(page, depth):
    return {box["name"]: round(box["width"]) for box in page.boxes() if box["row"] == depth}


def names(page, selector):
    return {box["name"] for box in page.boxes(selector)}


def svg_boxes(path):
    """Each box's title, and the attributes of its rectangle and its place."""
    root = ElementTree.fromstring(assert_plain_text(path.read_bytes()))
    assert {node.tag.removeprefix(SVG) for node in root.iter()} == {
        "svg", "style", "g", "title", "rect", "text"}
    return [(box[0].text, box.attrib | box[1].attrib) for box in root.iter(SVG + "g")]


def test_zoom_and_its_link(show):
    page = show("flame", "stacks")
    assert row(page, 4) == {"draw": 60, "parse": 40}
    page.call("click", "#graph [title^=parse]")
    assert (row(page, 4), row(page, 5)) == ({"parse": 100}, {"copy": 75})
    page.call("reload")
    assert row(page, 5) == {"copy": 75}
    page.call("click", "#graph [title^=main]")
    assert row(page, 4) == {"draw": 60, "parse": 40}


@pytest.mark.parametrize("text, share, found", [
    ("COPY", 50, {"copy"}), ("walk", 40, {"walk"}), ("^(parse|copy)$", 60, {"parse", "copy"}),
    ("copy(", 0, set())])
def test_search_counts_each_sample_once(show, text, share, found):
    page = show("flame", "stacks")
    page.call("fill", "#search", text)
    assert page.text("#matched") == f"Matched {share}.0% · {share} samples"
    assert names(page, ".match") == found


def test_inverted_view_starts_from_the_innermost(show):
    page = show("flame", "stacks")
    page.call("click", "#invert")
    assert row(page, 1) == {"copy": 50, "read": 40, "parse": 10}
    assert row(page, 2) == {"parse": 30, "draw": 20, "walk": 40, "main": 10}
    assert page.text("#hottest") == "Hottest50.0% copy40.0% read10.0% parse"


def test_thousands_of_names_keep_their_places(show, tmp_path):
    light = "".join(f"main;light{number} 1\n" for number in range(1000))
    (tmp_path / "many").write_text(light + "main;heavy;leaf 3000\n")
    page = show("flame", "many")
    assert (row(page, 4), row(page, 5)) == ({"heavy": 75}, {"leaf": 75})
    page.call("fill", "#search", "light9..")
    assert page.text("#matched") == "Matched 2.5% · 100 samples"


def test_keyboard_alone(show):
    page = show("flame", "stacks")
    page.press(*["ArrowDown"] * 4, "ArrowRight")
    assert page.text("#detail") == "parse 40.0% · 40 samples"
    page.press("Enter", "/", "i", "Enter")
    assert row(page, 4) == {"parse": 100} and names(page, ".match") == {"main"}
    page.press("Escape", "Escape")
    assert row(page, 4) == {"draw": 60, "parse": 40} and not names(page, ".match")
    page.press("i")
    assert "copy" in row(page, 1)
    page.press("0")
    assert "copy" not in row(page, 1)


def test_dark_follows_the_system_and_the_key(show, browser):
    colour = "getComputedStyle(document.body).backgroundColor"
    light = show("flame", "stacks").call("evaluate", colour)
    browser.call("emulateMedia", {"colorScheme": "dark"})
    assert show("flame", "stacks").call("evaluate", colour) != light
    browser.call("emulateMedia", {"colorScheme": "light"})
    browser.press("t")
    assert browser.call("evaluate", colour) == light


def test_picker_keeps_one_container(show):
    page = show("flame", "odd")
    page.call("selectOption", "#picker", {"label": "semi;colon (14.3%)"})
    assert row(page, 1) == {"semi;colon": 100}
    assert page.text("#detail") == f"all 100.0% · {SAMPLES_EACH} samples · 0.02 s of CPU"
    assert page.text("#scale") == "Peak 0.1 cores"


def test_a_range_has_the_samples_that_report_finds_there(show, prof, workload):
    prof.run("-e", "page-faults:u", "-c", 20, workload("shares"), 60000, 60000, 60000)
    page = show("flame")
    page.drag_over_time(0.3, 0.55)
    for key in ("Shift", "ArrowRight", "Shift+ArrowLeft"):
        before = page.text("#range")
        page.press(key)
        assert (page.text("#range") == before) == (key == "Shift")
        report = prof.report(*page.text("#range").split())
        assert f" {report.samples():,} samples" in page.boxes()[0]["figures"]
        assert report.samples() < prof.report().samples()
    page.drag_over_time(0.5, 0.5)
    assert f" {prof.report().samples():,} samples" in page.boxes()[0]["figures"]


def test_kinds_of_code_have_their_colours(show, prof, workload):
    page = show("flame", "stacks")
    assert names(page, ".k") == {"read"} and "main" in names(page, ".u")
    prof.run("--no-languages", "node", WORKLOADS / "hot.js", 600)
    assert show("flame").boxes(".j")
    prof.run("--call-graph", "dwarf,8", workload("spin", "-fomit-frame-pointer"), 100)
    assert names(show("flame"), ".x") == {"[cut]"}


def test_odd_names_stay_text(show, prof, tmp_path):
    page = show("flame", "odd")
    assert_plain_text((tmp_path / "page.html").read_bytes())
    for depth in (1, 2, 3, 4):
        assert set(row(page, depth)) == set(ODD_NAMES.values())
    assert page.text("#title") == "</script><img src=x>&amp;"
    assert page.call("evaluate", "document.images.length") == 0
    page.call("click", "#hottest button")
    assert page.text("#matched").startswith("Matched 14.3%")


def test_odd_names_stay_text_in_the_svg(prof, tmp_path):
    prof.run("flame", write_odd_recording(tmp_path / "odd"), "-o", "odd.svg")
    assert {title for title, _ in svg_boxes(tmp_path / "odd.svg")[1:]} == {
        f"{name} ({SAMPLES_EACH} samples, 14.29%)" for name in ODD_NAMES.values()}
    (tmp_path / "stacks").write_text("main;not\uffffxml 1\n")
    prof.run("flame", "stacks", "-o", "odd.svg")
    assert svg_boxes(tmp_path / "odd.svg")[-1][0].startswith(r"not\uffffxml ")


def test_svg_places_boxes_by_share(prof, tmp_path):
    (tmp_path / "stacks").write_text(STACKS)
    prof.run("flame", "stacks", "-o", "out.svg")
    boxes = dict(svg_boxes(tmp_path / "out.svg"))
    draw, parse = boxes["draw (60 samples, 60.00%)"], boxes["parse (40 samples, 40.00%)"]
    (x, y), (next_x, next_y) = (map(float, re.findall(r"[\d.]+", box["transform"]))
                                for box in (draw, parse))
    assert (next_x, next_y) == pytest.approx((x + float(draw["width"]), y))
    assert float(draw["width"]) == pytest.approx(1.5 * float(parse["width"]))
    assert boxes["read (40 samples, 40.00%)"]["class"] == "k"


def test_diff_is_red_and_blue_beyond_noise(show, prof, tmp_path):
    page = show("diff", "stacks", "changed", "--fail-above", 5, status=1)
    assert page.text("#title") == "stacks → changed"
    assert (names(page, ".grew"), names(page, ".shrank")) == ({"new"}, {"draw", "copy"})
    assert page.boxes(".grew")[0]["figures"] == "0.0% → 19.0% (+19.0 points)"

    prof.run("diff", "stacks", "changed", "-o", "out.svg")
    hues = {title: re.findall(r"\d+", box["style"])[0]
            for title, box in svg_boxes(tmp_path / "out.svg") if "style" in box}
    assert hues == {"new (0.00% → 19.00%)": "4", "draw (60.00% → 41.00%)": "214",
                    "copy (20.00% → 0.00%)": "214"}


def test_diff_goes_by_time_and_leads_with_what_grew(show, prof, tmp_path):
    def side(name, seconds, program, work):
        write_recording(tmp_path / name, seconds, [
            Work(f"main;?1;{function}", samples * seconds, ms, program)
            for function, samples, ms in work])

    kept = [("checksum", 300, 1), ("parse", 100, 1)]
    side("a", 1, "app-v1", [*kept, ("validate", 100, 1), ("cache", 400, 1), ("rare", 1, 100)])
    side("b", 2, "app-<v2>", [*kept, ("validate", 300, 1), ("rare", 4, 100)])

    page = show("diff", "a", "b")
    assert page.text("#title") == "a → b: 1.00 -> 1.10 cores (1.10x)"
    assert "app-v1 -> app-<v2>" in page.text("#remarks")
    assert page.text("#hottest") == "Changed most, in cores+0.200 validate-0.400 cache"
    assert row(page, 2) == {"[app-<v2>]": 100}
    assert [box["figures"] for box in page.boxes(".grew")] == ["0.100 → 0.300 cores (+0.200)"]
    assert "points" in show("diff", "a", "b", "--by", "share").boxes(".grew")[0]["figures"]

    prof.run("diff", "a", "b", "-o", "out.svg")
    boxes = dict(svg_boxes(tmp_path / "out.svg"))
    assert {title for title, box in boxes.items() if "style" in box} == {
        "validate (0.100 → 0.300 cores)", "cache (0.400 → 0.000 cores)"}
    assert float(boxes["all (1.000 → 1.100 cores)"]["width"]) == 1176
    assert "app-v1 -> app-<v2>" in "".join(
        ElementTree.parse(tmp_path / "out.svg").getroot().itertext())


def test_nothing_to_show_and_nowhere_to_write(show, prof):
    assert show("flame", "odd", "--comms", "nobody").text("#graph") == "No samples."
    assert ".html or .svg" in prof.error("flame", "odd", "-o", "out.png", status=2)
    assert ".html or .svg" in prof.error("diff", "odd", "odd", "-o", "out", status=2)
    assert "cannot write" in prof.error("flame", "odd", "-o", "missing/out.html")
