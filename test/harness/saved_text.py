"""The forms that a text takes when people save it, or copy it from a terminal."""

import gzip
import re
from collections.abc import Callable

PROMPT = "\x1b]0;me@node: ~\a\x1b[01;32mme@node\x1b[00m:~$ "

SAVED_FORMS: dict[str, Callable[[str], bytes]] = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "through ssh -t twice": lambda text: text.replace("\n", "\r\r\n").encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "double spaced": lambda text: ("\n \n" + text.replace("\n", "\n\n")).encode(),
    "no empty lines": lambda text: re.sub("\n+", "\n", text).encode(),
    "comment": lambda text: ("# from last night; 2 runs of 5\n" + text).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "indented": lambda text: re.sub("^", "    ", text, flags=re.M).encode(),
    "not indented": lambda text: re.sub("^[ \t]+", "", text, flags=re.M).encode(),
    "padded by a terminal": lambda text: text.expandtabs().replace("\n", "   \n").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0").encode(),
    "coloured by grep": lambda text: text.replace("ai", "\x1b[01;31m\x1b[Kai\x1b[m\x1b[K").encode(),
    "prompts": lambda text: f"{PROMPT}head -n 500\n{text}{PROMPT}".encode(),
    "root's prompts": lambda text: f"[root@node tmp]# cat x\n{text}$ \n".encode(),
    "markdown": lambda text: f"```text\n{text}```\n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}
