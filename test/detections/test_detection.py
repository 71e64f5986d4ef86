import json
import math

import numpy as np
import pytest

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.detections.detection import SKIP_REASONS, Detection, box_iou, clean_detections
from vrd_depth_ros.detections.files import read_detections


def test_bad_boxes_are_counted_and_the_rest_keep_their_indices():
    kept, skipped = clean_detections(
        [
            Detection("cup", 0.5, (10, 10, 20, 20)),
            Detection("cup", 0.9, (math.nan, 0, 5, 5)),
            Detection("cup", 0.9, (5, 5, 5, 9)),
            Detection("cup", 0.9, (700, 0, 800, 50)),
            Detection("table", 0.9, (-10, 400, 700, 500)),
            Detection("cup", 0.8, (10, 10, 20, 20)),
            Detection("x" * 257, 0.9, (1, 1, 2, 2)),
            Detection("cup", 0.1, (30, 30, 40, 40)),
        ],
        (640, 480),
        min_score=0.2,
    )
    assert kept == [
        Detection("table", 0.9, (0, 400, 640, 480), index=4),
        Detection("cup", 0.8, (10, 10, 20, 20), index=5),
    ]
    assert skipped == {reason: 1 for reason in SKIP_REASONS if reason != "too_many_objects"}


def test_the_best_objects_are_kept_beyond_the_limit():
    many = [Detection("cup", index / 300, (index, 0, index + 9, 9)) for index in range(300)]
    kept, skipped = clean_detections(many, (640, 480))
    assert [each.index for each in kept] == list(range(44, 300))
    assert skipped == {"too_many_objects": 44}


def test_iou():
    boxes = np.float32([[0, 0, 2, 2], [1, 0, 3, 2], [5, 5, 6, 6]])
    np.testing.assert_allclose(box_iou(boxes[:1], boxes), [[1, 1 / 3, 0]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    file = tmp_path / "boxes.json"
    entries = [{"Label": " café ", "BOX": [1, 2, 3, 4.5]}, {"label": 41, "box": [0] * 4, "id": 7}]
    text = json.dumps(entries, indent=1, ensure_ascii=False).replace("\n", "\r\n\r\n")
    file.write_bytes(text.encode(encoding))
    assert read_detections(file) == [
        Detection("café", 1.0, (1, 2, 3, 4.5)),
        Detection("41", 1.0, (0, 0, 0, 0), "7"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"label": "cup"}]', r"missing required field `box` - at `\$\[0\]`"),
        ('[{"label": "cup", "box": [1, 2, 3]}]', r"length 4, got 3 - at `\$\[0\].box`"),
        (
            '[{"label": "cup", "box": [1, 2, 3, 4], "score": "high"}]',
            r"Expected `float.* at `\$\[0\].score`",
        ),
        (
            json.dumps([{"label": "x" * 257, "box": [1, 2, 3, 4]}]),
            r"length <= 256 - at `\$\[0\].label`",
        ),
        ('{"label": "cup"}', "Expected `array`, got `object`"),
        ("[{", "boxes.json: .*line 1"),
        ("[" * 100_000, "boxes.json"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, message):
    file = tmp_path / "boxes.json"
    file.write_text(text)
    with pytest.raises(InputError, match=message):
        read_detections(file)
