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

    def open(self, path: Path) -> None:
        self.call("goto", "about:blank")
        self.call("goto", path.as_uri())

    def text(self, selector: str) -> str:
        return str(self.call("textContent", selector))

    def press(self, *keys: str) -> None:
        for key in keys:
            self.call("keyboard.press", key)

    def boxes(self, selector: str = "") -> list[dict[str, Any]]:
        """The graph's boxes, each with its name, figures, row, width in percent and classes."""
        return list(self.call("evaluate", f"""
            [...document.querySelectorAll("#graph div{selector}")].map((box) => ({{
                name: box.title.split("\\n")[0], figures: box.title.split("\\n")[1],
                row: box.offsetTop / box.offsetHeight, width: parseFloat(box.style.width),
                classes: [...box.classList]}}))"""))

    def drag_over_time(self, begin: float, end: float) -> None:
        """Both are fractions of the strip's width."""
        strip = self.call("evaluate", "document.getElementById('strip').getBoundingClientRect()")
        for fraction, action in ((begin, "mouse.down"), (end, "mouse.up")):
            self.call("mouse.move", strip["x"] + fraction * strip["width"], strip["y"] + 9)
            self.call(action)
