"""The manual against the product: its commands, options, parameters and links all exist."""

import json
import re
import shlex
from xml.etree import ElementTree

import pytest
import skimage.data
from typer.main import get_command

from support.project import ROOT, run
from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.cli.main import app
from vrd_depth_ros.settings import Settings

README = ROOT / "README.md"
TOPICS = sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")])
each_page = pytest.mark.parametrize("page", [README, *TOPICS], ids=lambda page: page.name)
CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)


def blocks(page, language):
    return [code for kind, code in CODE_BLOCK.findall(page.read_text()) if kind == language]


def commands(page):
    """Yield the words of each command in the page's bash blocks and inline code."""
    inline = re.findall(r"`((?:vrd-depth|make) [^`]+)`", page.read_text())
    for block in [*blocks(page, "bash"), *(text.replace("\n", " ") for text in inline)]:
        for line in block.replace("\\\n", " ").splitlines():
            if words := shlex.split(line, comments=True):
                yield words


def check_vrd_depth(words):
    command = get_command(app)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        name, *words = words
        assert set(name.split("|")) <= set(command.commands), f"no command {name}"
        command = command.commands[name.partition("|")[0]]
    options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in ("|", "&&", ">"):
            break
        if re.match(r"--?[a-z]", word):
            assert word.partition("=")[0] in {*options, "--help"}, f"no option {word}"
        if word == "-p" and not following.isupper():
            Settings().updated(dict([following.split(":=", 1)]))


def check_launch(words):
    launch = ElementTree.parse(ROOT / "launch" / words[0])
    declared = {each.get("name") for each in launch.iter("arg")}
    assert {word.partition(":=")[0] for word in words if ":=" in word} <= declared


@each_page
def test_commands_exist_with_their_options(page):
    for block in blocks(page, "bash"):
        run("bash", "-n", input=block)
    for words in commands(page):
        if "vrd-depth" in words:
            check_vrd_depth(words[words.index("vrd-depth") + 1 :])
        elif words[:3] == ["ros2", "launch", "vrd_depth_ros"]:
            check_launch(words[3:])
        elif words[0] == "make":
            run("make", "--dry-run", *words[1:], cwd=ROOT)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", CODE_BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", CODE_BLOCK.sub("", page.read_text())):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    text = README.read_text()
    assert [page.name for page in TOPICS if f"({page.relative_to(ROOT)})" not in text] == []


def test_the_readmes_picture_command_runs(tmp_path):
    write_picture(tmp_path / "photo.jpg", skimage.data.coffee())
    (command,) = (words for words in commands(README) if "photo.jpg" in words)
    run(*command, cwd=tmp_path)
    graph = json.loads((tmp_path / command[-1] / "graph.json").read_text())
    assert "cup" in [each["label"] for each in graph["objects"]]
