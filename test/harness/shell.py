"""An interactive bash or zsh on a terminal, with prof's installed completion."""

import os
import pty
import re
import select
import subprocess
from contextlib import ExitStack
from pathlib import Path

from harness.build import need
from harness.process import TIMEOUT

# In both shells, this key puts every completion on the line. bash has it already.
INSERT_ALL = "\x1b*"
SETUP = {
    "bash": "source {share}/bash-completion/completions/prof",
    "zsh": "fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -uD; "
           "zle -C all complete-word _generic; bindkey -e; bindkey '\\e*' all; "
           "zstyle ':completion:all:*' completer _all_matches _complete; "
           "zstyle ':completion:all:*' insert true",
}
OPTIONS = {"bash": ["--norc", "-i"], "zsh": ["-fi"]}
# In place of the program: prints its arguments between two bytes that typing never echoes.
ECHOING_PROF = "prof() { printf '\\036%s\\037' \"$*\"; }"


class Shell:
    def __init__(self, name: str, share: Path, directory: Path, cleanup: ExitStack) -> None:
        need(name)
        self._terminal, theirs = pty.openpty()
        cleanup.callback(os.close, self._terminal)
        environment = {"PATH": os.environ["PATH"], "HOME": str(directory), "TERM": "vt100"}
        child = cleanup.enter_context(subprocess.Popen(
            ["setsid", "--ctty", name, *OPTIONS[name]], cwd=directory, env=environment,
            stdin=theirs, stdout=theirs, stderr=theirs))
        cleanup.callback(child.kill)
        os.close(theirs)
        self._enter(f"{SETUP[name].format(share=share)}; {ECHOING_PROF}; prof")

    def _enter(self, line: str) -> list[str]:
        os.write(self._terminal, f"{line}\n".encode())
        screen = ""
        while not (found := re.search("\x1e(.*)\x1f", screen)):
            assert select.select([self._terminal], [], [], TIMEOUT)[0], screen
            screen += os.read(self._terminal, 65536).decode(errors="replace")
        return found[1].split()

    def after_tab(self, typed: str) -> str:
        """prof's arguments after typing these, then Tab."""
        return " ".join(self._enter(f"prof {typed}\t"))

    def completions(self, typed: str) -> set[str]:
        """All that the last word of prof's arguments can become."""
        words = self._enter(f"prof {typed}{INSERT_ALL}")
        return set(words[typed.count(" "):])
