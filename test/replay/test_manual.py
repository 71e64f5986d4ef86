"""The commands and names on the manual's replay page."""

import json
import re
import shlex
from pathlib import Path

from support import bags
from vrd_depth_ros.graph.json_lines import graph_from_dict
from vrd_depth_ros.replay.scorecard import METRICS

PAGE = (Path(__file__).parents[2] / "docs/replay.md").read_text("utf-8")


def test_its_commands_run_in_order(photo, cli, replay, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replay(bags.write_bag(tmp_path / "my_run", bags.scene(photo, 2)), "--no-detect")
    first = json.loads(Path("run0.jsonl").read_text().splitlines()[0])
    Path("truth.jsonl").write_text(json.dumps(first | {"relations": first["relations"][:1]}))
    commands = re.findall(r"^vrd-depth (.*)", PAGE, re.MULTILINE)
    assert len(commands) == 5
    for command in commands:
        words = shlex.split(command)
        # The truth is the model's best triple, whatever its score.
        unthinned = ["-p", "min_relation_score:=0.0"] * (words[0] == "replay")
        result = cli(*words, *unthinned)
        assert result.exit_code == 0, result.output
    assert json.loads(Path("metrics.json").read_text())["R@50"] == 100


def test_its_true_graph_is_valid_and_it_explains_every_metric():
    graph = graph_from_dict(json.loads(PAGE.split("```json")[1].split("```")[0]))
    assert graph.sentences() == ["cup #0 on table #1 (1.00)"]
    assert [name for name in METRICS if f"`{re.sub('_p9.', '_p50', name)}`" not in PAGE] == []
