import math

import pytest

from support import inputs
from support.inputs import detection
from vrd_depth_ros.detections.detection import Detection
from vrd_depth_ros.messages.detections import DetectionReader
from vrd_depth_ros.settings import Settings
from vrd_depth_ros.stream.health import Health

BOX = (10, 20, 110, 80)


@pytest.fixture
def health():
    return Health()


def read(reader, *items, **settings):
    return reader.read(inputs.detections(items), (640, 480), Settings(**settings))


def labels(reader, *classes):
    return [each.label for each in read(reader, *(detection(name, BOX) for name in classes))]


def tracks(reader, *rows):
    return [each.track_id for each in read(reader, *(detection(c, BOX, t) for c, t in rows))]


def test_names_work_in_any_spelling(health):
    found = labels(DetectionReader("", health.warn), "Dining_Table", " CUP ", "7up", "Tür")
    assert found == ["dining table", "cup", "7up", "tür"]
    assert not health.history()


@pytest.mark.parametrize(
    ("vocabulary", "expected"),
    [
        ("coco80", ["bicycle", "cat", "dog"]),
        ("COCO91", ["person", "bench", "bird"]),
        ("voc", ["aeroplane", "person", "potted plant"]),
    ],
)
def test_indices_resolve_through_the_parameter(health, vocabulary, expected):
    reader = DetectionReader(vocabulary, health.warn)
    reader.set_label_info(inputs.label_info({1: "overruled"}))
    assert labels(reader, "1", "15.0", " 16", "Cup") == [*expected, "cup"]


def test_an_index_is_unknown_until_label_info_names_it(health):
    reader = DetectionReader("", health.warn)
    for _ in range(3):
        assert labels(reader, "0", "41") == ["", ""]
    (warning,) = health.take_log()
    assert "labels" in warning.message and "LabelInfo" in warning.message
    reader.set_label_info(inputs.label_info({0: "Robot_Arm", 41: "mug"}))
    assert labels(reader, "0", "41") == ["robot arm", "mug"]
    assert [each.count for each in health.history()] == [6]


def test_an_index_outside_the_vocabulary_is_unknown(health):
    assert labels(DetectionReader("coco80", health.warn), "85") == [""]
    assert "85, which labels:=coco80 does not name" in health.take_log()[0].message


def test_the_best_hypothesis_wins_and_none_means_unknown(health):
    several = detection({"bowl": math.nan, "vase": 0.2, "cup": 0.7, "jar": 0.1}, BOX)
    best, none = read(DetectionReader("", health.warn), several, detection({}, BOX))
    assert best == Detection("cup", 0.7, BOX, "", 0)
    assert (none.label, none.index, math.isnan(none.score)) == ("", 1, True)


@pytest.mark.parametrize(
    "messages",
    [
        [[("cup", ""), ("cup", "-1")]],
        [[("41", "41"), ("0", "0")], [("41", "41"), ("41", "41")]],
        [[("person", "15"), ("tvmonitor", "20")], [("sofa", "57")]],
        [[("bolt", "3"), ("bolt", "3")], [("bolt", "3"), ("nut", "4")]],
    ],
)
def test_an_id_that_repeats_the_class_is_no_track_id(health, messages):
    reader = DetectionReader("", health.warn)
    for rows in messages:
        assert tracks(reader, *rows) == [""] * len(rows)


def test_a_trackers_ids_are_kept_even_where_one_equals_the_class(health):
    reader = DetectionReader("coco80", health.warn)
    assert tracks(reader, ("0", "0"), ("41", "7"), ("41", "")) == ["0", "7", ""]
    assert tracks(reader, ("0", "0")) == ["0"]


def test_yolo_msgs_come_with_their_track_ids(health):
    message = inputs.yolo_detections([(0, "Person", "0", BOX), (41, "", "", (1, 2, 3, 4))])
    assert DetectionReader("coco80", health.warn).read(message, (640, 480), Settings()) == [
        Detection("person", 0.8, BOX, "0", 0),
        Detection("cup", 0.8, (1, 2, 3, 4), "", 1),
    ]


def test_shares_raise_a_warning_until_the_parameter_maps_them(health):
    reader, shares = DetectionReader("", health.warn), detection("cup", (0.25, 0.5, 0.5, 1))
    assert read(reader, shares, normalized_boxes=True)[0].box == (160, 240, 320, 480)
    assert not health.history()
    read(reader, shares)
    assert "normalized_boxes:=true" in health.take_log()[0].message


def test_indices_sent_as_characters_are_indices(health):
    reader = DetectionReader("coco91", health.warn)
    assert labels(reader, *map(chr, (1, 47, 51, 9))) == ["person", "cup", "bowl", "boat"]
    assert labels(reader, chr(51)) == ["bowl"]
    assert labels(DetectionReader("coco91", health.warn), chr(73)) == ["laptop"]
    assert not health.history()
    assert labels(DetectionReader("", health.warn), chr(1), chr(51)) == ["", ""]
    assert "class index 51," in health.history()[0].message


def test_short_names_and_indices_are_not_characters(health):
    assert labels(DetectionReader("coco91", health.warn), "3", "1") == ["car", "person"]
    reader = DetectionReader("", health.warn)
    assert labels(reader, "A", "b") == ["a", "b"]
    assert labels(reader, "cup") + labels(reader, "?") == ["cup", "?"]
