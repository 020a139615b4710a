"""Headless Chromium, through browser.mjs."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness.build import ROOT


def what_is_missing() -> str | None:
    if not (ROOT / "web/node_modules/playwright-core").exists():
        return "playwright-core: run npm ci --prefix web"
    return next((name for name in ("node", "chromium") if not shutil.which(name)), None)


def box(name: str) -> str:
    """A selector for the graph's boxes with this name."""
    return f'#graph [aria-label^="{name}\\a "]'


def boxes_script(selector: str = "") -> str:
    """Lists the graph's boxes, each with its name, figures, caption, row and width in percent."""
    return f"""[...document.querySelectorAll("#graph div{selector}")].map((box) => ({{
        name: box.ariaLabel.split("\\n")[0], figures: box.ariaLabel.split("\\n")[1],
        caption: box.textContent, isCut: box.scrollWidth > box.clientWidth,
        row: box.offsetTop / box.offsetHeight, width: parseFloat(box.style.width)}}))"""


class Browser:
    """One tab. A call fails if a page has logged, thrown or requested anything."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._node = cleanup.enter_context(subprocess.Popen(
            ["node", Path(__file__).with_suffix(".mjs"), str(shutil.which("chromium"))],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))

    def call(self, method: str, *args: object) -> Any:
        """Calls a method of Playwright's page, such as "click" or "mouse.move"."""
        assert self._node.stdin and self._node.stdout
        print(f"const result = await page.{method}(...{json.dumps(args)});",
              "return result?.ok ? null : result;", file=self._node.stdin, flush=True)
        answer = json.loads(self._node.stdout.readline())
        assert not answer["faults"], answer["faults"]
        return answer["result"]

    def open(self, path: Path, fragment: str = "") -> None:
        """Loads the file anew, also if it is the one that is open."""
        if self.call("url").partition("#")[0] == path.as_uri():
            self.call("goto", "about:blank")
        self.call("goto", path.as_uri() + fragment)

    def text(self, selector: str) -> str:
        return str(self.call("textContent", selector))

    def texts(self, selector: str) -> list[str]:
        """Of all the elements that fit and are shown."""
        return list(self.call("evaluate", f"""[...document.querySelectorAll("{selector}")]
            .filter((each) => each.checkVisibility()).map((each) => each.textContent)"""))

    def press(self, *keys: str) -> None:
        for key in keys:
            self.call("keyboard.press", key)

    def rectangle(self, selector: str) -> dict[str, float]:
        return dict(self.call("evaluate", f"""
            document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()"""))

    def point_at(self, selector: str, fraction: float = 0.5) -> tuple[float, float]:
        """Moves the mouse to a fraction of an element's width."""
        place = self.rectangle(selector)
        point = place["x"] + fraction * place["width"], place["y"] + place["height"] / 2
        self.call("mouse.move", *point)
        return point

    def click(self, selector: str) -> None:
        """Hits whatever is on top there. Playwright's own click would wait for several frames."""
        self.call("mouse.click", *self.point_at(selector))

    def boxes(self, selector: str = "") -> list[dict[str, Any]]:
        return list(self.call("evaluate", boxes_script(selector)))

    def drag_over_time(self, begin: float, end: float) -> None:
        """Both are fractions of the strip's width."""
        for fraction, action in ((begin, "mouse.down"), (end, "mouse.up")):
            self.point_at("#strip", fraction)
            self.call(action)
