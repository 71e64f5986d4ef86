"""The world's file: what it keeps, and what is never overwritten."""

import json
import math
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from support.worlds import AWAY, CHAIR, CUP, HOME, Stage
from vrd_depth_ros.core.errors import InputError, OutputError
from vrd_depth_ros.evaluation.world.rendered import planar
from vrd_depth_ros.world.files import WorldFile
from vrd_depth_ros.world.world import World

CUP_1 = {"id": "3", "label": "cup", "position": [1.2, 0.4, 0.8], "size": [0.1, 0.1, 0.1]}
TABLE_1 = {"id": "7", "label": "table", "position": [1, 0, 0.4], "size": [1, 1, 0.7]}
ON = {"subject_index": 0, "predicate": "on", "object_index": 1, "confidence": 0.9}
VERSION_1 = {
    "format_version": 1,
    "frame_id": "odom",
    "objects": [CUP_1, TABLE_1],
    "relations": [ON],
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "world.json"


def test_a_loaded_world_is_the_saved_one_and_goes_on_learning(path):
    stage = Stage().look(HOME, 10)
    stage.world.save(path)
    before, loaded = stage.ids(), Stage(world=World.load(path))
    assert json.loads(loaded.world.to_json()) == json.loads(path.read_text())
    assert loaded.look().ids() == before
    assert len(loaded.labels()) == 3
    loaded.room.things[CHAIR] = loaded.room.things[CHAIR].at(-9, -9)
    loaded.room.place("bottle", 5, 4.4, on=0)
    assert loaded.look(HOME, 6).labels() == ["bottle", "cup", "dining table"]
    assert loaded.ids()["bottle"] not in before.values()


def test_a_loaded_world_stays_where_it_is_when_the_robot_finds_its_place(path):
    Stage().look().world.save(path)
    stage = Stage(world=World.load(path)).look(AWAY, odom=planar(3, 3, 2))
    assert stage.look(AWAY, odom=np.eye(4)).error(CUP) < 0.05
    assert len(stage.look(odom=np.eye(4)).labels()) == 3


@pytest.mark.parametrize("wrong", [(-1.5, 0, 0), (-1.5, 1.2, 0), (0, 2, 0), (1, -1.5, 0.3)])
def test_a_start_in_the_wrong_place_loses_no_loaded_object(path, wrong):
    first = Stage().look(HOME, 10)
    first.world.save(path)
    stage = Stage(world=World.load(path)).look(HOME, 12, odom=planar(*wrong))
    assert set(first.world.ids()) <= set(stage.world.ids())
    assert stage.look(HOME, 16, odom=np.eye(4)).labels() == first.labels()
    assert stage.ids() == first.ids()
    stage.room.things[CHAIR] = stage.room.things[CHAIR].at(-9, -9)
    assert "chair" not in stage.look(HOME, 6, odom=np.eye(4)).labels()
    assert "chair" not in stage.look(AWAY, odom=planar(0.3, 0)).labels()


def test_what_went_after_a_chance_match_comes_back_when_the_robot_finds_its_place(path):
    first = Stage().look(HOME, 10)
    first.world.save(path)
    stage = Stage(world=World.load(path))
    # Another room, with a like table.
    for index in (CUP, CHAIR):
        stage.room.things[index] = stage.room.things[index].at(-9, -9)
    assert "chair" not in stage.look(HOME, 6, odom=np.eye(4)).labels()
    assert stage.look(AWAY, 1, odom=planar(20, 0)).ids() == first.ids()
    assert first.error(CHAIR) == pytest.approx(Stage(world=stage.world).error(CHAIR), abs=0.01)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_needs_only_its_first_keys(path, encoding):
    path.write_text(json.dumps(VERSION_1 | {"later": 1}, indent=1), encoding, newline="\r\n")
    world = World.load(path)
    assert world.frame_id == "odom"
    assert world.graph().sentences() == ["cup #3 on table #7 (0.90)"]
    assert world.find("cup")[0].object.position == (1.2, 0.4, 0.8)
    assert json.loads(world.to_json())["next_id"] == 8


@pytest.mark.parametrize(("head", "added"), [({}, "8"), ({"next_id": 20}, "20")])
def test_an_object_added_without_an_id_gets_one_that_was_never_given(path, head, added):
    plant = {"label": "plant", "position": [5, 0, 0.4], "size": [0.4, 0.4, 0.8]}
    path.write_text(json.dumps(VERSION_1 | head | {"objects": [CUP_1, TABLE_1, plant]}))
    world = World.load(path)
    assert world.ids() == ["3", "7", added]
    assert json.loads(world.to_json())["next_id"] == int(added) + 1


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (json.dumps(VERSION_1)[:150], "not plain JSON"),
        ("\0" * 300, "not plain JSON"),
        ("[" * 100_000, "nested too deeply"),
        ('{"objects": []}', "format_version"),
        ({"format_version": 2, "objects": 5}, "format_version is 2"),
        ({"objects": [CUP_1, CUP_1]}, "2 objects have the id '3'"),
        ({"objects": [CUP_1]}, "joins objects 0 and 1, of 1"),
        ({"objects": [CUP_1 | {"position": [0, math.nan, 0]}]}, r"objects\[0\].position"),
        ({"objects": [CUP_1 | {"covariance": [0] * 9}]}, "covariance"),
        ({"relations": [ON | {"predicate": "left of"}]}, "'left of' is not one of"),
    ],
    ids=range(10),
)
def test_a_damaged_file_is_named_and_never_overwritten(path, damage, cause):
    text = damage if isinstance(damage, str) else json.dumps(VERSION_1 | damage)
    path.write_text(text)
    for attempt in (World.load, World().save):
        with pytest.raises(InputError, match=f"{path}.*{cause}"):
            attempt(path)
    with pytest.raises(OutputError, match="never replaced"):
        WorldFile(path).write("{}")
    assert path.read_text() == text


def test_a_file_that_changes_under_a_running_world_is_kept_until_it_is_moved(path):
    (link := path.with_name("link.json")).symlink_to(path)
    file = WorldFile(link)
    assert file.read() is None
    file.write(World().to_json())
    path.write_text("an edit")
    with pytest.raises(OutputError, match="changed by another program"):
        file.write(World().to_json())
    path.rename(path.with_name("edited"))
    file.write(World("map").to_json())
    assert link.is_symlink()
    assert World.load(path).frame_id == "map"


SAVER = """
import pathlib, sys
from vrd_depth_ros.core.files import write_atomically
path = pathlib.Path(sys.argv[1])
data = path.read_bytes()
print(flush=True)
while True:
    write_atomically(path, data)
"""


def test_a_kill_during_a_save_loses_nothing_and_its_leftovers_go(path):
    objects = [CUP_1 | {"id": str(number), "note": "x" * 2000} for number in range(2000)]
    path.write_text(json.dumps(VERSION_1 | {"objects": objects}))
    for _ in range(50):
        with subprocess.Popen([sys.executable, "-c", SAVER, path], stdout=subprocess.PIPE) as saver:
            saver.stdout.readline()
            time.sleep(0.03)
            saver.kill()
        assert len(World.load(path)) == 2000
        if leftovers := list(path.parent.glob(".*.partial")):
            break
    os.utime(leftovers[0], (0, 0))
    World.load(path).save(path)
    assert list(path.parent.iterdir()) == [path]
