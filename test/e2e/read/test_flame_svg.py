"""prof flame -o FILE.svg. These tests need no browser."""

import re
from xml.etree import ElementTree

import pytest

from harness.odd_names import ODD_NAMES, SAMPLES_EACH, write_odd_recording
from harness.svg import svg_boxes, svg_captions

STACKS = "main;parse;copy 30\nmain;parse 10\nmain;draw;copy 20\nmain;draw;walk;walk;read_[k] 40\n"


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
    (x, y), (next_x, next_y) = (map(float, re.findall(r"[\d.]+", each["transform"]))
                                for each in (draw, parse))
    assert (next_x, next_y) == pytest.approx((x + float(draw["width"]), y))
    assert float(draw["width"]) == pytest.approx(1.5 * float(parse["width"]))
    assert boxes["read (40 samples, 40.00%)"]["class"] == "k"
    assert {"draw 60.0%", "parse 40.0%"} < set(svg_captions(tmp_path / "out.svg"))


def test_a_thin_deep_stack_leaves_no_half_of_the_svg_empty(prof, tmp_path):
    (tmp_path / "stacks").write_text(STACKS + "main;" + "deep;" * 80 + "last 1\n")
    prof.run("flame", "stacks", "-o", "out.svg")
    picture = ElementTree.parse(tmp_path / "out.svg").getroot()
    bottoms = {title.split()[0]: float(each["transform"].split()[1][:-1]) + float(each["height"])
               for title, each in svg_boxes(tmp_path / "out.svg")}
    # Without a height, a browser would put the picture in the middle of its window.
    assert 0.8 * float(picture.get("height")) < bottoms["read"] < bottoms["last"] < float(
        picture.get("height"))
