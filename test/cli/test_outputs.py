"""No command destroys what it did not write, and a run that fails leaves the earlier results."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from vrd_depth_ros.cli.main import app
from vrd_depth_ros.core.errors import OutputError
from vrd_depth_ros.core.outputs import EVERYTHING, Output


def shown(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def fill(path, texts, command="test", files=EVERYTHING):
    with Output(path, command, files).staged() as folder:
        for name, text in texts.items():
            (folder / name).write_text(text)


def run_python(code, *words, **options):
    start = "import os, sys, pathlib; from vrd_depth_ros.core.outputs import *\n"
    start += "path = pathlib.Path(sys.argv[1]); die = lambda: os.kill(os.getpid(), 9)\n"
    return subprocess.run([sys.executable, "-c", start + code, *map(str, words)], **options)


def test_a_second_run_replaces_all_of_the_first_and_nothing_beside_it(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    fill(tmp_path, {"1.png": "a", "2.png": "a"}, files=["*.png"])
    fill(tmp_path, {"1.png": "b"}, files=["*.png"])
    assert shown(tmp_path) == {"1.png": "b", "notes.txt": "mine"}
    assert [path.name for path in tmp_path.glob(".*")] == [".vrd_depth"]


def test_what_another_command_wrote_or_a_user_edited_is_refused(tmp_path):
    fill(tmp_path, {"a": "1"}, "train")
    with pytest.raises(OutputError, match="holds a, which was not written by `bag`"):
        Output(tmp_path, "bag", EVERYTHING)
    (tmp_path / "a").write_text("2")
    with pytest.raises(OutputError, match="never replaced"):
        Output(tmp_path, "train", EVERYTHING)


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    output = Output(tmp_path / "a", "test")
    (tmp_path / "a").write_text("mine")
    with pytest.raises(OutputError, match="never replaced"):
        output.write(b"ours")
    assert shown(tmp_path) == {"a": "mine"}


@pytest.mark.parametrize("earlier", [{}, {"a": "earlier"}])
def test_partial_results_stay_only_where_there_were_none(earlier, tmp_path):
    fill(tmp_path, earlier)
    output = Output(tmp_path, "test", EVERYTHING)
    with pytest.raises(KeyboardInterrupt), output.staged(keep_partial=True) as folder:
        (folder / "a").write_text("partial")
        raise KeyboardInterrupt
    assert shown(tmp_path) == (earlier or {"a": "partial"})


STAGE = """
with Output(path, "test", EVERYTHING).staged() as folder:
    (folder / "a").write_text("new"), (folder / "b").write_text("new")
"""


def test_a_killed_run_leaves_the_earlier_results_and_the_next_run_tidies_up(tmp_path):
    fill(tmp_path, {"a": "old"})
    assert run_python(STAGE + "    die()", tmp_path).returncode == -signal.SIGKILL
    assert shown(tmp_path) == {"a": "old"}
    fill(tmp_path, {"c": "next"})
    assert sorted(os.listdir(tmp_path)) == [".vrd_depth", "c"]


def test_a_swap_that_was_killed_is_completed(tmp_path):
    fill(tmp_path, {"a": "old", "b": "old", "c": "old"})
    dying = "pathlib.Path.replace = lambda *paths: (os.replace(*paths), die())"
    assert run_python(dying + STAGE, tmp_path).returncode == -signal.SIGKILL
    Output(tmp_path, "test", EVERYTHING)
    assert shown(tmp_path) == {"a": "new", "b": "new"}


@pytest.mark.parametrize("earlier", [b"", b"earlier"])
def test_a_file_that_was_killed_while_growing_is_still_ours(earlier, tmp_path):
    path = tmp_path / "lines"
    Output(path, "test").write(earlier)
    run_python('with Output(path, "test").appending() as add: add(b"1"), add(b"2"), die()', path)
    assert path.read_bytes() == (earlier or b"12")
    Output(path, "test").write(b"next")
    assert sorted(os.listdir(tmp_path)) == [".lines.vrd_depth", "lines"]


def test_two_runs_do_not_share_an_output(tmp_path):
    with Output(tmp_path, "test", EVERYTHING).staged(), pytest.raises(OutputError, match="Another"):
        fill(tmp_path, {"a": "second"})


def test_links_and_the_working_folder_stay_what_they_are(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("link").symlink_to("real")
    for data in (b"1", b"2"):
        Output(Path("link"), "test").write(data)
        fill(Path(), {"a": data.decode()}, files=["a"])
    assert (Path("link").is_symlink(), shown(Path())) == (
        True,
        {"link": "2", "real": "2", "a": "2"},
    )


def test_standard_output_may_be_a_pipe_or_a_file(tmp_path):
    code = 'print(1, flush=True); Output(path, "test").write(b"2"); print(3)'
    assert run_python(code, "/dev/stdout", capture_output=True).stdout == b"1\n23\n"
    with (tmp_path / "log").open("w") as log:
        run_python(code, "/dev/stdout", stdout=log)
    assert (os.listdir(tmp_path), shown(tmp_path)) == (["log"], {"log": "1\n23\n"})


@pytest.mark.parametrize(
    ("line", "name"),
    [
        *(
            (f"evaluate {measure} --data d --json out/p.yaml", "p.yaml")
            for measure in ("depth", "outdoor", "relations", "order", "steadiness", "study")
        ),
        ("bench --json out/p.yaml", "p.yaml"),
        ("check --json out/p.yaml", "p.yaml"),
        ("replay b --report out/index.html --overwrite", "index.html"),
        ("bag --data d --out out --overwrite", "metadata.yaml"),
        ("image photo.png --out out", "depth.png"),
        ("train order --data d --out out", "order.safetensors"),
        ("train paper --rgbd d --data d --scored d --out out", "tables.json"),
    ],
)
def test_every_command_refuses_a_users_file_before_any_work(line, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    result = CliRunner().invoke(app, line.split())
    assert (result.exit_code, "never replaced" in result.output) == (1, True), result.output
    assert (os.listdir("out"), shown(Path("out"))) == ([name], {name: "mine"})
