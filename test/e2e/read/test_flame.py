"""prof flame and prof diff -o: the page in headless Chromium, and that the SVG agrees with it."""

import re
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest

from harness.browser import Browser, box, what_is_missing
from harness.build import WORKLOADS
from harness.made_pprof import DURATION, TIME, MadePprof
from harness.made_shop import METHODS, SHOP, TEMPLATES, Job, write_shop
from harness.made_up import Work, write_recording
from harness.odd_names import ODD_NAMES, SAMPLES_EACH, assert_plain_text, write_odd_recording
from harness.svg import svg_boxes, svg_captions
from harness.synthetic import SECOND, START

STACKS = "main;parse;copy 30\nmain;parse 10\nmain;draw;copy 20\nmain;draw;walk;walk;read_[k] 40\n"
CHANGED = "main;parse;copy 300\nmain;parse 100\nmain;draw;walk;walk;read_[k] 410\nmain;new 190\n"
DESKTOP, PHONE = {"width": 1280, "height": 640}, {"width": 390, "height": 664}
ROW_HEIGHT = 20
BACKGROUND = "getComputedStyle(document.body).backgroundColor"
CONTAINERS = {"cart": 40, "search": 30, "till": 20, "backup": 10}
ONE_OF_EACH_KIND = {
    "u": "c@a.c:1", "go": "go@a.go:1", "rs": "rust@a.rs:1", "p": "python@a.py:1",
    "b": "ruby@a.rb:1", "h": "php@a.php:1", "v": "java@a.java:1", "s": "js@a.js:1",
    "j": "jit@a.jit:1", "k": "kernel@a.kernel:1"}
# Each text that has a contrast of less than 4.5 with what is behind it, by WCAG's formulas.
FAINT_TEXTS = """(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const isFaint = (element, pseudo) => {
    const styles = [];
    for (let at = element; at; at = at.parentElement) styles.unshift(getComputedStyle(at));
    const behind = styles.map((style) => style.backgroundColor);
    const ink = getComputedStyle(element, pseudo).color;
    const ratio = luminance(behind) / luminance([...behind, ink]);
    return Math.max(ratio, 1 / ratio) < 4.5 || styles.some((style) => style.opacity < 1);
  };
  return [...document.body.querySelectorAll("*")].filter((element) => element.checkVisibility() &&
    (element.placeholder ? isFaint(element) || isFaint(element, "::placeholder") :
      [...element.childNodes].some((node) => node.data?.trim()) && isFaint(element)))
    .map((element) => element.outerHTML);
})()"""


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


@pytest.fixture
def shop(show, tmp_path):
    return show("flame", write_shop(tmp_path / "shop"))


@pytest.fixture
def phone(browser):
    browser.call("setViewportSize", PHONE)
    yield
    browser.call("setViewportSize", DESKTOP)


def row(page, depth):
    return {each["name"]: round(each["width"]) for each in page.boxes() if each["row"] == depth}


def search(page, text):
    page.call("fill", "#search", text)
    return page.text("#matched")


def focus(page):
    return page.call("evaluate", "document.activeElement.id || document.activeElement.textContent")


def link(page):
    return page.call("evaluate", "location.hash")


def names(page, selector):
    return {each["name"] for each in page.boxes(selector)}


def test_zoom_and_its_link(show):
    page = show("flame", "stacks")
    assert row(page, 4) == {"draw": 60, "parse": 40}
    page.click(box("parse"))
    assert (row(page, 4), row(page, 5)) == ({"parse": 100}, {"copy": 75})
    page.call("reload")
    assert row(page, 5) == {"copy": 75}
    page.click(box("main"))
    assert row(page, 4) == {"draw": 60, "parse": 40}


def test_back_undoes_one_step(shop):
    def seen():
        return (shop.call("inputValue", "#picker"), shop.call("inputValue", "#search"),
                shop.text("#range"), shop.text("#matched"), shop.boxes())

    def drag():
        shop.point_at("#strip", 0.1)
        shop.call("mouse.down")
        shop.point_at("#strip", 0.3)
        shop.point_at("#strip", 0.6)
        shop.call("mouse.up")

    states = []
    for step in (lambda: shop.call("selectOption", "#picker", {"label": "cart (40.0%)"}),
                 lambda: shop.click(box("Grid::fill")), lambda: shop.press(*"/mem"), drag):
        states.append(seen())
        step()
        assert seen() != states[-1]
    for state in reversed(states):
        shop.call("goBack")
        assert seen() == state
    shop.call("goForward")
    assert seen() == states[1]


def test_a_search_takes_names_as_they_are_spelled(shop):
    for text, share, found in [("[gzip]", 10, "[gzip]"), ("operator()", 5, "Less::operator()"),
                               ("_Executor<…>::_M_dfs", 25, TEMPLATES[1])]:
        assert search(shop, text).startswith(f"Matched: {share}.0% with callees")
        assert names(shop, ".match") == {found}
    for absent in ("[zstd]", "operator|", "Grid::fil.", '"fill"'):
        assert search(shop, absent).startswith("No name has this text")
        assert not names(shop, ".match")


def test_a_pattern_is_answered_or_refused(shop):
    for text in ("(malloc", "/(malloc/"):
        assert search(shop, text).startswith("Not a pattern (unterminated group)")
    # To backtrack over the templates' names would take years.
    for text in (r"(\w+:*)+fill", r"/(.*.*)*::fil./"):
        assert search(shop, text).startswith("The pattern matched: 29.2% with callees")
        assert names(shop, ".match") == {"Grid::fill"}


def test_search_counts_each_sample_once(show):
    page = show("flame", "stacks")
    for text, share, own, found in [("COPY", 50, 50, {"copy"}), ("walk", 40, 0, {"walk"}),
                                    ("^(parse|copy)$", 60, 60, {"parse", "copy"})]:
        assert search(page, text).endswith(
            f"atched: {share}.0% with callees · {own}.0% self · {share} samples")
        assert names(page, ".match") == found


def test_the_name_that_was_clicked_is_copied(shop):
    def pasted():
        shop.press("/", "Control+v")
        return shop.call("inputValue", "#search")

    shop.click(box(TEMPLATES[1]))
    shop.point_at(box(TEMPLATES[4]))
    assert METHODS[4] in shop.text("#tip") and shop.text("#name") == TEMPLATES[1]
    shop.click("#copy")
    assert pasted() == TEMPLATES[1]
    shop.press("ArrowDown", "Control+c")
    assert pasted() == TEMPLATES[2]


def assert_the_graph_is_reachable(page):
    assert page.rectangle("footer")["height"] <= 4 * ROW_HEIGHT
    page.call("evaluate", "scrollTo(0, 1e6)")
    page.click(box(TEMPLATES[-1]))
    assert page.text("#name") == TEMPLATES[-1]


def test_a_long_name_under_the_pointer_covers_little(shop):
    lowest = box(TEMPLATES[-2])
    shop.call("evaluate", "scrollTo(0, 1e6)")
    footer = shop.rectangle("footer")
    shop.point_at(lowest)
    tip = shop.rectangle("#tip")
    assert shop.rectangle("footer") == footer and 0 < tip["height"] <= 4 * ROW_HEIGHT
    assert tip["bottom"] <= footer["top"] and tip["right"] <= DESKTOP["width"]
    shop.click(lowest)
    assert_the_graph_is_reachable(shop)


def test_on_a_phone_the_graph_starts_on_the_first_screen_and_stays_reachable(phone, shop):
    assert shop.rectangle("#graph")["top"] + 10 * ROW_HEIGHT < shop.rectangle("footer")["top"]
    shop.call("tap", box(TEMPLATES[3]))
    assert shop.text("#name") == TEMPLATES[3] and not shop.texts("#tip")
    assert shop.call("evaluate", """(({ scrollTop, clientHeight, scrollHeight }) =>
        scrollTop > 0 && scrollTop + clientHeight >= scrollHeight - 1
        )(document.getElementById("name"))""")
    assert shop.call("evaluate", "document.documentElement.scrollWidth") == PHONE["width"]
    assert_the_graph_is_reachable(shop)


def test_the_hottest_and_the_matches_are_those_of_the_zoom(shop):
    assert search(shop, "malloc").startswith("Matched: 10.8% with callees")
    shop.click(box("search"))
    assert shop.texts("#hottest > *") == [
        "Hottest (self) in search", "25.0% …::_M_handle_accept", "5.0% malloc"]
    assert shop.text("#matched").startswith("Matched in search: 5.0% with callees")


def test_self_is_told_apart_from_with_callees(shop):
    assert (shop.text("#heading"), shop.texts("nav button")[4]) == (
        "Hottest (self)", "10.6% Grid::fill")
    shop.click("nav button:nth-of-type(5)")
    both = "29.2% with callees · 10.6% self · 292 samples · 2.92 s of CPU"
    assert shop.text("#matched") == f"Matched: {both}"
    assert [each["caption"] for each in shop.boxes(".match")] == ["Grid::fill 29.2%"]
    shop.click(box("Grid::fill"))
    assert shop.text("#figures") == both


def test_a_chip_or_a_pasted_name_finds_its_function_and_no_namesake(show, tmp_path):
    scope = "scope::" * 100
    (tmp_path / "twins").write_text(f"{scope}a;read 3\n{scope}b;reader 2\nmain;read_[k] 5\n")
    page = show("flame", "twins")
    page.click("nav button")
    assert page.text("#matched").startswith("Matched: 50.0% with callees · 50.0% self")
    page.press("/")
    page.call("keyboard.insertText", f"{scope}a")
    assert page.text("#matched").startswith("Matched: 30.0% with callees")


def test_stacked_templates_show_their_methods(shop, prof, tmp_path):
    stacked = sorted((each for each in shop.boxes() if each["name"] in TEMPLATES),
                     key=lambda each: each["row"])
    assert not any(each["isCut"] for each in stacked)
    prof.run("flame", "shop", "-o", "out.svg")
    for captions in ([each["caption"] for each in stacked], svg_captions(tmp_path / "out.svg")):
        assert re.findall(r"(_M_\w+) 25.0%", "\n".join(captions)) == METHODS


def test_a_share_costs_a_name_none_of_its_letters(show, tmp_path):
    (tmp_path / "tight").write_text("main;regex_backtrack 7\nmain;shop.burn 4\nmain;rest 89\n")
    page = show("flame", "tight")
    assert {"regex…track", "…burn", "rest 89.0%"} < {each["caption"] for each in page.boxes()}
    assert search(page, "…burn").startswith("Matched: 4.0% with callees")


def test_inverting_keeps_the_zoom(shop):
    shop.click(box("Grid::fill"))
    shop.click("#invert")
    assert (row(shop, 0), row(shop, 1)) == (
        {"all in Grid::fill": 100}, {"memset": 64, "Grid::fill": 36})
    shop.click("#invert")
    assert row(shop, 6) == {"memset": 64}
    shop.press("0", "i")
    shop.click(box("malloc"))
    shop.press("i")
    assert (row(shop, 0), row(shop, 1)) == (
        {"all ending in malloc": 100}, {"cart": 54, "search": 46})
    shop.click(box("all ending in malloc"))
    assert row(shop, 1) == CONTAINERS


def test_a_link_leads_to_the_same_function_or_to_a_message(shop, prof, tmp_path):
    def reopen(fragment, jobs=None, start=START):
        if jobs:
            prof.run("flame", write_shop(tmp_path / "anew", jobs, start), "-o", "anew.html")
        shop.open(tmp_path / "anew.html", fragment)
        return shop.text("#name"), shop.text("#misfit")

    shop.click(box("Grid::fill"))
    to_function = link(shop)
    shop.drag_over_time(0.205, 0.395)
    with_range = link(shop)
    assert reopen(to_function, SHOP[::-1], START - 1) == ("Grid::fill", "")
    assert reopen(with_range) == ("Grid::fill", "") and shop.text("#range") == "--time 3,5"
    assert reopen("#%7B%22zoom%22%3A%5B1%2C2%5D%7D") == (
        "all", "The link is not one that this page can read.")
    assert reopen(to_function, [*SHOP[2:], Job("till", ["Grid::fill"], 9)]) == (
        "all", "The link leads to Grid::fill, which this page does not have there.")
    assert "a range of time" in reopen(with_range, SHOP, START + 60)[1]
    shop.press("i")
    assert not shop.text("#misfit")


def test_what_grew_has_its_number(show, prof, tmp_path):
    def side(name, samples):
        return write_shop(tmp_path / name, [Job("cart", ["main", TEMPLATES[2]], samples),
                                            Job("cart", ["main", "rest"], 1000)])

    page = show("diff", side("old", 100), side("new", 300))
    assert [each["caption"] for each in page.boxes(".grew") if not each["isCut"]] == [
        "+0.200 all", "+0.200 main", "+0.200 …::_M_handle_repeat"]
    assert page.texts("nav button") == ["+0.200 …::_M_handle_repeat"]
    prof.run("diff", "old", "new", "-o", "out.svg")
    assert "…_M_handle_repeat +0.200" in svg_captions(tmp_path / "out.svg")


def test_the_strip_has_clock_times_and_containers(shop):
    assert shop.texts("#ticks span")[:3] == ["03:00:00 UTC", "03:00:01", "03:00:02"]
    strip, tick = shop.rectangle("#strip"), shop.rectangle("#ticks span:nth-child(5)")
    assert (tick["x"] - strip["x"]) / strip["width"] == pytest.approx(0.4, abs=0.001)
    shop.point_at("#strip", 0.005)
    assert shop.text("#pointer") == "03:00:00.0 – 03:00:00.1 UTC · 1.2 cores"
    colours = shop.call("evaluate", """
        ["#containers i", "#graph i", "#strip > :first-child div", "#strip > :last-child div"]
        .map((selector) => [...document.querySelectorAll(selector)]
            .map((each) => getComputedStyle(each).backgroundColor))""")
    cart, finder, till, backup = colours[0]
    assert len({*colours[0]}) == 4
    assert colours[1:] == [colours[0], [cart, finder, backup], [cart, finder, till]]


def test_shares_follow_the_range(shop):
    shop.click(box("backup"))
    shop.drag_over_time(0.505, 0.995)
    assert shop.texts("#name, #empty") == ["No samples.", "backup"]
    shop.press("Escape")
    shares = ["cart (36.4%)", "search (27.3%)", "till (36.4%)", "backup (0.0%)"]
    assert shop.texts("#containers span") == shares
    assert shop.text("#picker") == "All containers" + "".join(shares)
    assert shop.texts("nav button")[0] == "36.4% price"
    assert "of all samples in 03:00:05.0 – 03:00:10.0 UTC" in shop.text("#direction")
    # As a finger moves that begins to scroll the page.
    x, y = shop.point_at("#strip", 0.2)
    shop.call("mouse.down")
    shop.call("mouse.move", x + 10, y - 20)
    after = shop.text("#range")
    shop.call("mouse.up")
    assert after == "--time 5,10"


def test_the_strip_of_a_directory_has_gaps_and_true_cores(show, prof, tmp_path):
    (tmp_path / "files").mkdir()
    for hours in (0, 20, 30):
        write_shop(tmp_path / f"files/{hours}.prof", start=START + 3600 * hours)
    page = show("flame", "files")
    assert page.text("#scale") == "Peak 1.0 cores" and "2023-11-16" in page.texts("#ticks span")
    page.point_at("#strip", 0.001)
    assert page.text("#pointer") == "2023-11-15 03:00:00 – 03:16:40 UTC · 1.0 cores"
    page.point_at("#strip", 0.5)
    assert page.text("#pointer").endswith(" · not recorded")
    assert len(page.texts("#strip > :not(.gap)")) == 3

    page = show("flame", "files", "--since", "2023-11-16T09:00:02")
    page.drag_over_time(0.255, 0.495)
    assert page.text("#range") == "--since 2023-11-16T09:00:04 --until 2023-11-16T09:00:06"
    samples = prof.report("files", *page.text("#range").split()).samples()
    assert f" {samples} samples" in page.boxes()[0]["figures"]


def test_one_waiting_thread_waits_a_second_a_second(show, tmp_path):
    write_shop(tmp_path / "waits", [Job("cart", ["main", "sleep", "schedule@a.kernel:1"], 10)],
               event="off-cpu", rate=1)
    page = show("flame", "waits", "--off-cpu")
    assert page.text("#scale") == "Peak 1.0 s of waiting a second"
    assert page.text("#direction").endswith("Shares are of all waiting time.")
    assert page.texts("#hottest > *") == ["Hottest (self and kernel)", "100.0% sleep"]


def test_the_subtitle_tells_of_filters(show):
    assert show("flame", "stacks").text("#subtitle") == "100 samples"
    assert show("flame", "stacks", "-S", "copy").text("#subtitle") == (
        "50 samples, filtered from 100")


def test_inputs_without_times_get_no_strip_and_those_without_dates_no_clock(show, tmp_path):
    for minute in (0, 1):
        made = MadePprof().put(TIME, (START + 60 * minute) * SECOND).put(DURATION, 60 * SECOND)
        (tmp_path / f"{minute}.pb").write_bytes(made.add(["main"], 5).encode())
    (tmp_path / "text").write_text("".join(
        f"app 7 [000] {seconds}: faults:\n\t1 main (/app)\n\n" for seconds in (50.5, 60.5)))
    (tmp_path / "untimed").write_text("app 7 faults:\n\t1 main (/app)\n\n")
    for inputs in (["0.pb", "1.pb"], ["text", "untimed"]):
        page = show("flame", *inputs)
        assert page.boxes() and not page.texts("#strip")
    assert show("flame", "text").texts("#ticks span")[:2] == ["0 s", "1"]


def test_a_frame_shows_its_file_and_lines(shop):
    shop.point_at(box("price"))
    assert shop.texts("#tip p")[1] == "Python · till.py:7"
    shop.click(box("Grid::fill"))
    assert shop.text("#source") == "native · grid.cc:31 (64%) · grid.cc:20 (36%)"
    shop.press("i")
    shop.click(box("Grid::fill") + "[style*='top: 20px']")
    assert shop.text("#source") == "native · grid.cc:20"


def test_lines_are_looked_up_for_the_page(show, prof, workload):
    prof.run("-e", "page-faults:u", "-c", 1, workload("shares"), 600, 300, 100)
    page = show("flame")
    page.click(box("main"))
    assert re.match(r"native · shares\.c:\d+ \(\d+%\)", page.text("#source"))


def test_languages_have_colours_and_all_text_has_contrast(show, tmp_path):
    jobs = [Job("shop", ["main", frame], 100) for frame in ONE_OF_EACH_KIND.values()]
    page = show("flame", write_shop(tmp_path / "all", jobs))
    for kind, frame in ONE_OF_EACH_KIND.items():
        assert names(page, f".{kind}") - {"main"} == {frame.partition("@")[0]}
    assert " ".join(page.texts("#legend span")) == (
        "native Go Rust Python Ruby PHP Java JavaScript JIT kernel")

    def assert_contrast():
        for _ in ("light", "dark"):
            assert page.call("evaluate", FAINT_TEXTS) == []
            assert len(page.texts("#legend i")) == page.call("evaluate", """new Set(
                [...document.querySelectorAll("#legend i")]
                .map((each) => getComputedStyle(each).backgroundColor)).size""")
            page.press("t")

    page.call("addStyleTag", {"content": "#graph div { --strength: 100% !important }"})
    assert_contrast()
    page.call("reload")
    page.click(box("main"))
    page.click("nav button")
    page.drag_over_time(0.2, 0.6)
    assert_contrast()
    page = show("diff", "stacks", "changed")
    page.point_at(box("new"))
    assert_contrast()


def test_focus_survives_enter(shop):
    for selector in ("nav button", "#invert", "#reset", "#copy", "#search", "#graph"):
        shop.call("focus", selector)
        before = focus(shop)
        shop.press("Enter")
        assert focus(shop) == before
    shop.press("ArrowDown", "ArrowRight", "Enter", "ArrowDown")
    assert (focus(shop), row(shop, 1), names(shop, ".current")) == (
        "graph", {"search": 100}, {"app"})


def test_inverted_view_starts_from_the_innermost(show):
    page = show("flame", "stacks")
    page.click("#invert")
    assert row(page, 1) == {"copy": 50, "read": 40, "parse": 10}
    assert row(page, 2) == {"parse": 30, "draw": 20, "walk": 40, "main": 10}
    assert page.texts("nav button") == ["50.0% copy", "40.0% read", "10.0% parse"]


def test_thousands_of_names_keep_their_places(show, tmp_path):
    light = "".join(f"main;light{number} 1\n" for number in range(1000))
    (tmp_path / "many").write_text(light + "main;heavy;leaf 3000\n")
    page = show("flame", "many")
    assert (row(page, 4), row(page, 5)) == ({"heavy": 75}, {"leaf": 75})
    assert search(page, "/light9../").endswith(" 2.5% self · 100 samples")


def test_keyboard_alone(show):
    page = show("flame", "stacks")
    page.press(*["ArrowDown"] * 4, "ArrowRight")
    assert page.texts("#name, #figures") == [
        "parse", "40.0% with callees · 10.0% self · 40 samples"]
    page.press("Enter", "/", "i", "Enter")
    assert row(page, 4) == {"parse": 100} and names(page, ".match") == {"main"}
    page.press("Escape", "Escape")
    assert row(page, 4) == {"draw": 60, "parse": 40} and not names(page, ".match")
    page.press("i")
    assert "copy" in row(page, 1)
    page.press("0")
    assert "copy" not in row(page, 1)


def test_the_theme_follows_the_system_and_a_choice_survives_a_reload(show):
    def reloaded(system):
        page.call("emulateMedia", {"colorScheme": system})
        page.call("reload")
        return page.call("evaluate", BACKGROUND)

    page = show("flame", "stacks")
    dark, light = reloaded("dark"), reloaded("light")
    page.press("t")
    assert reloaded("light") == dark != light
    page.press("t")
    assert (reloaded("dark"), reloaded("light")) == (dark, light)


def test_picker_keeps_one_container(show):
    page = show("flame", "odd")
    page.call("selectOption", "#picker", {"label": "semi;colon (14.3%)"})
    assert row(page, 1) == {"semi;colon": 100}
    assert page.text("#figures") == f"100.0% · {SAMPLES_EACH} samples · 0.02 s of CPU"
    assert page.text("#scale") == "Peak 0.15 cores"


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


@pytest.mark.slow
def test_kinds_of_real_code_have_their_colours(show, prof, workload):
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
    page.click("nav button")
    assert page.text("#matched").startswith("Matched: 14.3%")
    page.click("#graph div:nth-child(2)")
    zoomed = row(page, 1)
    page.call("reload")
    assert row(page, 1) == zoomed and len(zoomed) == 1 and not page.text("#misfit")
    assert page.call("evaluate", "document.images.length") == 0


def test_diff_is_red_and_blue_beyond_noise(show, prof, tmp_path):
    page = show("diff", "stacks", "changed", "--fail-above", 5, status=1)
    assert page.text("#title") == "stacks → changed"
    assert (names(page, ".grew"), names(page, ".shrank")) == ({"new"}, {"draw", "copy"})
    assert page.boxes(".grew")[0]["figures"] == "0.0% → 19.0% (+19.0 points)"

    prof.run("diff", "stacks", "changed", "-o", "out.svg")
    hues = {title: re.findall(r"\d+", each["style"])[0]
            for title, each in svg_boxes(tmp_path / "out.svg") if "style" in each}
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
    assert page.texts("#hottest > *") == [
        "Changed most (self, in cores)", "+0.200 validate", "-0.400 cache"]
    assert row(page, 2) == {"[app-<v2>]": 100}
    assert [each["figures"] for each in page.boxes(".grew")] == ["0.100 → 0.300 cores (+0.200)"]
    assert "points" in show("diff", "a", "b", "--by", "share").boxes(".grew")[0]["figures"]

    prof.run("diff", "a", "b", "-o", "out.svg")
    boxes = dict(svg_boxes(tmp_path / "out.svg"))
    assert {title for title, each in boxes.items() if "style" in each} == {
        "validate (0.100 → 0.300 cores)", "cache (0.400 → 0.000 cores)"}
    assert float(boxes["all (1.000 → 1.100 cores)"]["width"]) == 1176
    assert "app-v1 -> app-<v2>" in "".join(
        ElementTree.parse(tmp_path / "out.svg").getroot().itertext())


def test_nothing_to_show_and_nowhere_to_write(show, prof):
    assert show("flame", "odd", "--comms", "nobody").texts("#empty") == ["No samples."]
    assert ".html or .svg" in prof.error("flame", "odd", "-o", "out.png", status=2)
    assert ".html or .svg" in prof.error("diff", "odd", "odd", "-o", "out", status=2)
    assert "cannot write" in prof.error("flame", "odd", "-o", "missing/out.html")
