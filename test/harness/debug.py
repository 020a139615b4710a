"""Programs split into a stripped file and a debug file, as distributions ship them."""

from pathlib import Path

from harness.build import build_id, output_of


class SplitProgram:
    """`stripped` and `debug` in a new directory. With `link`, the first names the second."""

    def __init__(self, full: Path, directory: Path, link: bool = False) -> None:
        directory.mkdir(parents=True)
        self.full = full
        self.stripped = directory / full.name
        self.debug = directory / f"{full.name}.debug"
        self.id = build_id(full)
        output_of("objcopy", "--only-keep-debug", full, self.debug)
        output_of("objcopy", "--strip-all", *([f"--add-gnu-debuglink={self.debug}"] * link),
                  full, self.stripped)

    @property
    def by_id(self) -> str:
        """The build's place below the root of a cache or, with ".debug", of a debug directory."""
        return f".build-id/{self.id[:2]}/{self.id[2:]}"


def files_below(root: Path) -> set[str]:
    """Everything that is not a directory, with links not followed."""
    return {str(path.relative_to(root)) for path in root.rglob("*")
            if path.is_symlink() or not path.is_dir()}
