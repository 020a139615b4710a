"""A made-up recording with what is hard for a flame graph: several containers and languages, names
that look like patterns, long templates, and work that comes and goes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.made_lines import IMAGE_KERNEL, IMAGE_SOURCE, LineTables
from harness.made_up import EVENTS, HOSTS, IMAGE_FILE, IMAGES, SPANS, Work
from harness.synthetic import FRAMES, FUNCTIONS, LINES, SAMPLES, SECOND, STACKS, START, UNITS

SAMPLES_A_SECOND = 100
IMAGE_ANONYMOUS = 3
LANGUAGE_COLUMN = 22
# The image's kind and language for a source file's ending.
IMAGES_BY_ENDING = {
    ".kernel": (IMAGE_KERNEL, 0), ".jit": (IMAGE_ANONYMOUS, 0), ".py": (IMAGE_SOURCE, 1),
    ".rb": (IMAGE_SOURCE, 2), ".php": (IMAGE_SOURCE, 3), ".java": (IMAGE_SOURCE, 4),
    ".js": (IMAGE_SOURCE, 5)}

ITERATOR = ("__gnu_cxx::__normal_iterator<char const*, std::__cxx11::basic_string<char, "
            "std::char_traits<char>, std::allocator<char> > >")
METHODS = ["_M_main", "_M_dfs", "_M_handle_repeat", "_M_rep_once_more", "_M_handle_match",
           "_M_handle_subexpr_begin", "_M_handle_alternative", "_M_lookahead", "_M_word_boundary",
           "_M_handle_accept"]
TEMPLATES = [f"std::__detail::_Executor<{ITERATOR}, std::allocator<std::__cxx11::sub_match<"
             f"{ITERATOR} > >, true>::{method}" for method in METHODS]


@dataclass
class Job:
    """A container's samples of one stack, spread over some seconds. A frame reads "NAME" or
    "NAME@FILE:LINE", and further places after it are of inlined calls. "?" has no name."""

    container: str
    stack: Sequence[str]
    samples: int
    begin: int = 0
    end: int = 10


# 1,000 samples in 10 seconds. Only the first half has gzip, and only the second the Python.
SHOP = [
    Job("cart", ["main", "serve", "Grid::fill@grid.cc:20"], 106),
    Job("cart", ["main", "serve", "Grid::fill@grid.cc:31@vector.h:900", "memset"], 186),
    Job("cart", ["main", "serve", "Less::operator()"], 50),
    Job("cart", ["main", "serve", "operator new", "malloc"], 58),
    Job("search", ["main", *TEMPLATES], 250),
    Job("search", ["main", "malloc"], 50),
    Job("backup", ["?"], 100, end=5),
    Job("till", ["checkout@till.py:40", "price@till.py:7"], 200, begin=5),
]


class ShopTables(LineTables):
    def add_frame(self, frame: str) -> int:
        name, *places = frame.split("@")
        ending = Path(places[0].partition(":")[0]).suffix if places else ""
        kind, language = IMAGES_BY_ENDING.get(ending, (IMAGE_FILE, 0))
        path = self.number("/gzip" if name == "?" else f"/app{ending}")
        image = self.add(IMAGES, {1: 0, 2: path, 4: kind, LANGUAGE_COLUMN: language})
        symbol = self.number(name)
        function = 0 if name == "?" else self.add(FUNCTIONS, {1: symbol, 2: 1, 3: image, 4: symbol})
        line = 0
        for place in places:
            file, _, number = place.partition(":")
            line = self.add(LINES, {1: line, 2: symbol, 3: self.number(f"/src/{file}"),
                                    4: int(number)})
        return self.add(FRAMES, {1: self.number(frame), 2: image, 3: function, 5: line})


def write_shop(path: Path, jobs: Sequence[Job] = SHOP, start: float = START,
               event: str = "cpu-clock", rate: int = SAMPLES_A_SECOND) -> Path:
    tables = ShopTables()
    begin = round(start * 1000) * SECOND // 1000
    tables.add(HOSTS, {1: begin, 3: tables.number("node"), 7: 4})
    tables.add(EVENTS, {1: 0, 2: rate, 3: tables.number(event), 4: UNITS[event]})
    tables.add(SPANS, {1: begin, 2: begin + max(job.end for job in jobs) * SECOND, 6: 1})
    for job in jobs:
        stack = 0
        for frame in job.stack:
            stack = tables.add(STACKS, {1: stack, 2: tables.add_frame(frame)})
        task = tables.add_task(Work("", 0, container=job.container))
        first, length = begin + job.begin * SECOND, (job.end - job.begin) * SECOND
        tables.tables[SAMPLES] += [
            {1: first + at * length // job.samples, 2: SECOND // rate, 3: 1, 4: task,
             5: stack} for at in range(job.samples)]
    path.write_bytes(tables.encode())
    return path
