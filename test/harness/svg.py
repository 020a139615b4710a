"""What a flame graph in SVG shows, according to an XML parser."""

from pathlib import Path
from xml.etree import ElementTree

from harness.odd_names import assert_plain_text

SVG = "{http://www.w3.org/2000/svg}"


def svg_boxes(path: Path) -> list[tuple[str, dict[str, str]]]:
    """Each box's title, and the attributes of its rectangle and its place."""
    root = ElementTree.fromstring(assert_plain_text(path.read_bytes()))
    assert {node.tag.removeprefix(SVG) for node in root.iter()} == {
        "svg", "style", "g", "title", "rect", "text"}
    return [(each[0].text or "", each.attrib | each[1].attrib) for each in root.iter(SVG + "g")]


def svg_captions(path: Path) -> list[str]:
    root = ElementTree.parse(path).getroot()
    return [each.text or "" for each in root.iterfind(f"{SVG}g/{SVG}text")]
