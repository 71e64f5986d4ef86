"""How every command writes its results, so that nothing that somebody wants is lost."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import BinaryIO

from vrd_depth_ros.core.errors import OutputError

MARK = ".vrd_depth"
EVERYTHING = ("*",)


class Output:
    """A file, or some files of a folder, that one command may write.

    A hidden mark records the command and the checksum of each file that it wrote. Only such a
    file is ever replaced: not a user's, not another command's, not one edited since, and never one
    of `inputs`. Construction raises OutputError otherwise, so do it before any work:

        output = Output(Path("results"), "image", files=("*.png",), inputs=[photo])
        with output.staged() as folder:
            write_picture(folder / "depth.png", depth)

    `files` makes `path` a folder, and gives the patterns of the names that the command writes
    there. Other files may lie beside those. A single file may also be a pipe or /dev/stdout.
    """

    def __init__(
        self,
        path: Path,
        command: str,
        files: Collection[str] = (),
        inputs: Iterable[Path | str | None] = (),
        overwrite: bool = True,
    ) -> None:
        self.path, self._command, self._files = path, command, files
        self.complete = True
        """Set it to False inside `staged` to drop what the run wrote."""
        with self.naming_errors():
            self._target = target = Path(os.path.realpath(path))
            self._folder = target if files else target.parent
            self._mark = self._folder / (MARK if files else f".{target.name}{MARK}")
            self._stage = Path(f"{self._mark}.partial")
            self._ready = Path(f"{self._mark}.ready")
            self._check_place(filter(None, inputs))
            self._swap()
            self.earlier = self._require_ours(self._present())
            """The results of an earlier run, which this one replaces."""
        if self.earlier and not overwrite:
            raise OutputError(
                f"{path} exists. Choose another path, or give --overwrite to replace it."
            )

    @contextmanager
    def staged(self, keep_partial: bool = False) -> Iterator[Path]:
        """Yield a hidden file or empty folder to write, which takes the output's place at the end.

        If the block fails, what it wrote is dropped; with `keep_partial`, only if there are earlier
        results to protect.
        """
        stage = self._stage / (self._target.name or "root")
        with self.naming_errors(), self._locked():
            if self._files:
                stage.mkdir()
            try:
                yield stage
            except BaseException:
                if keep_partial and not self.earlier:
                    with suppress(OSError):
                        self._commit(stage)
                raise
            if self.complete:
                self._commit(stage)

    @contextmanager
    def appending(self) -> Iterator[Callable[[bytes], object]]:
        """Yield a function that adds to a file. A new file grows in place, for others to follow."""
        checksum = hashlib.sha256()
        with self.naming_errors(), ExitStack() as stack:
            marks, file = None, self._open_stream()
            if file is None and self.earlier:
                file = stack.enter_context(self.staged()).open("wb")
            elif file is None:
                stack.enter_context(self._locked())
                stack.callback(lambda: self._mark.write_text(self._entry(self._target)))
                marks = stack.enter_context(self._mark.open("w", buffering=1))
                file = self._target.open("ab")
            stack.enter_context(file)

            def append(data: bytes) -> None:
                with self.naming_errors():
                    # The mark runs ahead of the file, so that it holds even after `kill -9`.
                    checksum.update(data)
                    if marks:
                        marks.write(self._entry(self._target, checksum.hexdigest()))
                    file.write(data)
                    file.flush()

            yield append

    def write(self, data: bytes) -> None:
        """Write a whole file."""
        with self.naming_errors(), ExitStack() as stack:
            file = self._open_stream() or stack.enter_context(self.staged()).open("wb")
            stack.enter_context(file).write(data)

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Name this output when the system refuses to write."""
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise OutputError(
                f"Cannot write {self.path}: {error}. Free some space, or choose another path."
            ) from error

    def _check_place(self, inputs: Iterable[Path | str]) -> None:
        path, target = self.path, self._target
        for given in inputs:
            source = Path(os.path.realpath(Path(given).expanduser()))
            if source == target or (source.parent == target and self._covers(source.name)):
                raise OutputError(f"{path} would overwrite the input {given}. Choose another path.")
        if path.exists() and path.is_dir() != bool(self._files):
            found, kind = ("file", "folder") if self._files else ("folder", "file")
            raise OutputError(
                f"{path} is a {found}, but `{self._command}` writes a {kind}. Choose another path."
            )
        nearest = next(each for each in (self._folder, *self._folder.parents) if each.exists())
        if not (self._is_stream() or (nearest.is_dir() and os.access(nearest, os.W_OK))):
            raise OutputError(f"Cannot write {path}: {nearest} is no writable folder.")

    def _descriptor(self) -> int | None:
        """Return 1 or 2 if the output is this process's own standard output or error."""
        for number in (1, 2):
            with suppress(OSError):
                if os.path.samestat(self.path.stat(), os.fstat(number)):
                    return number
        return None

    def _is_stream(self) -> bool:
        special = self.path.exists() and not (self.path.is_file() or self.path.is_dir())
        return special or bool(self._descriptor())

    def _open_stream(self) -> BinaryIO | None:
        if number := self._descriptor():
            return os.fdopen(os.dup(number), "wb")
        return self.path.open("wb") if self._is_stream() else None

    def _covers(self, name: str) -> bool:
        """Tell whether a name in the folder is this output's, rather than a mark or another's."""
        marks = (self._folder / f".{name}{MARK}", self._folder / name / MARK)
        apart = name.startswith(".") or any(map(os.path.exists, marks))
        return not apart and any(fnmatchcase(name, pattern) for pattern in self._files)

    def _present(self) -> list[Path]:
        if self._files:
            return sorted(each for each in self._folder.glob("*") if self._covers(each.name))
        # An empty file, such as `mktemp` makes, holds nothing to lose.
        filled = not self._is_stream() and self._target.exists() and self._target.stat().st_size
        return [self._target] if filled else []

    def _ours(self, files: Iterable[Path]) -> list[Path]:
        marked = self._mark.read_text(errors="replace") if self._mark.is_file() else ""
        entries = set(marked.splitlines(keepends=True))
        plain = (file for file in files if entries and file.is_file() and not file.is_symlink())
        return [file for file in plain if self._entry(file) in entries]

    def _require_ours(self, files: list[Path]) -> list[Path]:
        for file in sorted(set(files).difference(self._ours(files))):
            what = f"{self.path} holds {file.name}, which" if self._files else self.path
            raise OutputError(
                f"{what} was not written by `{self._command}`, or has been changed since, so it "
                "is never replaced. Move it away, or choose another path."
            )
        return files

    def _entry(self, file: Path, digest: str = "") -> str:
        if not digest:
            checksum = hashlib.sha256()
            with file.open("rb") as stream:
                while block := stream.read(1 << 20):
                    checksum.update(block)
                os.fsync(stream.fileno())
            digest = checksum.hexdigest()
        return f"{digest}  {file.name!a}  {self._command}\n"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the stage, clear of what a killed run left, and leave no trace of it."""
        new = not self._folder.exists()
        self._stage.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.callback(os.close, handle := os.open(self._stage, os.O_RDONLY))
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise OutputError(f"Another run is writing {self.path}. Let it end.") from error
            for left in self._stage.iterdir():
                shutil.rmtree(left) if left.is_dir() else left.unlink()
            try:
                yield
            finally:
                shutil.rmtree(self._stage, ignore_errors=True)
                if new and not any(self._folder.iterdir()):
                    self._folder.rmdir()

    def _commit(self, stage: Path) -> None:
        source = stage if self._files else self._stage
        entries = "".join(self._entry(each) for each in sorted(source.iterdir()) if each.is_file())
        (source / self._mark.name).write_text(entries)
        source.rename(self._ready)
        self._swap()

    def _swap(self) -> None:
        """Move finished results into place. If a kill stops that, the next run completes it."""
        mark = self._ready / self._mark.name
        if mark.is_file():
            listed, present = mark.read_text(), self._present()
            moves = {self._folder / each.name: each for each in self._ready.iterdir()}
            del moves[self._mark]
            self._require_ours(list(filter(os.path.lexists, moves)) if self._files else present)
            stale = self._ours(each for each in present if f"  {each.name!a}  " not in listed)
            for target, file in sorted(moves.items()):
                file.replace(target)
            for file in stale:
                file.unlink()
            mark.replace(self._mark)
        if self._ready.is_dir():
            self._ready.rmdir()
