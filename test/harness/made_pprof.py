"""pprof files in the forms that Go does not write, field by field."""

from collections.abc import Mapping, Sequence

from harness.synthetic import varint

SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING = range(1, 7)
TIME, DURATION, PERIOD_TYPE, PERIOD, COMMENT, DEFAULT_TYPE = range(9, 15)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value % 2**64)
    return varint(number << 3 | 2) + varint(len(value)) + value


def numbers(*values: int) -> bytes:
    """A message whose fields are numbered from 1 on."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


class MadePprof:
    """Types are "NAME/UNIT". A frame is "FUNCTION", "FUNCTION FILE", or an address."""

    def __init__(self, *types: str) -> None:
        self._strings = [""]
        self._locations: dict[str | int, int] = {}
        self._fields: list[bytes] = []
        self._mapping = 0
        for kind in types or ["samples/count"]:
            self.put(SAMPLE_TYPE, numbers(*map(self.text, kind.split("/"))))

    def put(self, number: int, value: int | bytes) -> "MadePprof":
        self._fields.append(field(number, value))
        return self

    def text(self, text: str) -> int:
        if text not in self._strings:
            self._strings.append(text)
        return self._strings.index(text)

    def map(self, start: int, offset: int, path: str, build_id: str) -> "MadePprof":
        """Later frames lie in this file."""
        self._mapping += 7
        return self.put(MAPPING, numbers(self._mapping, start, start + 2**24, offset,
                                         self.text(path), self.text(build_id)))

    def _location(self, frame: str | int) -> int:
        if frame not in self._locations:
            own = self._locations[frame] = 2**40 + len(self._locations)
            if isinstance(frame, int):
                self.put(LOCATION, numbers(own, self._mapping, frame))
            else:
                name, _, source = frame.partition(" ")
                self.put(FUNCTION, numbers(own, self.text(name), 0, self.text(source)))
                self.put(LOCATION, numbers(own, self._mapping) + field(4, numbers(own, 8)))
        return self._locations[frame]

    def add(self, frames: Sequence[str | int], *values: int,
            labels: Mapping[str, str] | None = None) -> "MadePprof":
        """The frames come outermost first."""
        ids = b"".join(varint(self._location(frame)) for frame in reversed(frames))
        pairs = [numbers(self.text(key), self.text(text)) for key, text in (labels or {}).items()]
        return self.put(SAMPLE, b"".join([field(1, ids), *(field(2, value) for value in values),
                                          *(field(3, pair) for pair in pairs)]))

    def message_count(self) -> int:
        return len(self._fields) + len(self._strings)

    def encode(self) -> bytes:
        return b"".join(self._fields + [field(STRING, text.encode()) for text in self._strings])

    def padded_to(self, size: int) -> bytes:
        """With a text that nothing uses. Its key and its length take four bytes."""
        content = self.encode()
        return content + field(STRING, b"x" * (size - len(content) - 4))
