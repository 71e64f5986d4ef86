import pytest

from vrd_depth_ros.core.errors import InputError
from vrd_depth_ros.detections.labels import VOCABULARIES, canonical_label, load_vocabulary


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("cup", ["Cups", "mug", "the cup", "a Mug", "the mugs"]),
        ("knife", ["knives"]),
        ("bookshelf", ["bookshelves"]),
        ("mouse", ["mice", "computer mice"]),
        ("person", ["people", "persons", "a human"]),
        ("woman", ["women"]),
        ("foot", ["feet"]),
        ("bus", ["buses"]),
        ("box", ["boxes"]),
        ("vase", ["vases"]),
        ("glove", ["gloves"]),
        ("valve", ["valves"]),
        ("calf", ["calves"]),
        ("tie", ["ties"]),
        ("battery", ["batteries"]),
        ("tomato", ["tomatoes"]),
        ("shoe", ["shoes"]),
        ("wine glass", ["Wine_Glasses", "wineglass"]),
        ("dining table", ["diningtable", "dining-tables"]),
        ("tv", ["TVs", "tvmonitor", "a television"]),
        ("couch", ["couches", "sofas"]),
        ("motorcycle", ["motorbikes"]),
    ],
)
def test_plurals_articles_and_synonyms_are_one_name(name, others):
    assert {canonical_label(each) for each in (name, *others)} == {name}


def test_other_classes_stay_apart():
    names = [*VOCABULARIES["coco80"].values(), "glass", "glasses", "a", "b", "a b", ""]
    assert len(set(map(canonical_label, names))) == len(names)


def test_the_known_vocabularies():
    coco80, coco91, voc, voc20 = map(load_vocabulary, ("coco80", "coco91", "voc", "voc20"))
    assert list(coco80.values()) == list(coco91.values()) and len(coco80) == 80
    assert [coco80[index] for index in (0, 41, 60, 79)] == [coco91[at] for at in (1, 47, 67, 90)]
    assert (coco80[41], coco80[60], coco80[79]) == ("cup", "dining table", "toothbrush")
    assert (voc[15], voc20[14], len(voc)) == ("person", "person", 20)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "no\nrobot arm\n7up"),
        ("a.names", "\ufeffNO \r\n\r\n# mine\r\nRobot_Arm\r\n7UP\r\n\r\n"),
        ("a.txt", "2: 7up\n0 no\n1\trobot arm\n"),
        ("a.csv", '0.0,no\n"1","robot arm"\n,\n2,7up\n'),
        ("a.csv", "2.000e+00,7up\n0e+00,no\n1.0E0,robot arm\n"),
        ("a.YAML", "\ufeffpath: x\r\nNames:\r\n  0: no\r\n  1: robot_arm\r\n  2: 7up\r\n"),
        ("a.csv", "name\nno\nrobot arm\n7up\n"),
        ("a.csv", "no;robot arm;7up"),
        ("a.csv", ",name\n0,no\n1,robot arm\n2,7up\n"),
        (
            "a.csv",
            "My classes;;\r\nClass Name;Class ID;Colour\r\n7up;2;\r\nno;0;\r\nrobot arm;1;red",
        ),
        ("a.tsv", "7up\t2\nno\t0\nrobot arm\t1\n"),
        (
            "a.pbtxt",
            "# mine\nitem {\n  name: '/m/1'\n  id: 2\n  display_name: \"7up\"\n}\n"
            "item { id: 0, name: 'no' keypoints { id: 7 label: 'nose' } }\n"
            'item{\n name:"robot_arm"\n id:1\n}',
        ),
        ("a.yml", "names: [no, robot arm, 7up]"),
        ("a.json", '{\n\t"id2label": {"0": "no", "1": "robot arm", "2": "7up"}}'),
        ("a.json", '{"mappings": {"labels": ["no", "robot arm", "7up"]}}'),
    ],
)
def test_label_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert load_vocabulary(str(tmp_path / name)) == {0: "no", 1: "robot arm", 2: "7up"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"\n\n", "names no class"),
        (b"\xff\xfea\0", "utf-8"),
        (b"0 cup\n0 bowl", "same index"),
        (b"id,name\n0,cup\n1,bowl", "'id,name' does not"),
        (b"0,cup\n1.5,bowl", "1.5 is not a whole number"),
        (b"item {\n id: 1\n name: 'cup'\n}", r"'item \{' is not one class name.*\.pbtxt"),
        (b"person;cup;chair", r"not one class name.*\.csv"),
        (b"person, cup, chair", "not one class name"),
        (b"person,0\ncup,1", "not one class name"),
        (b"0,person,red\n1,cup,blue", "not one class name"),
        (b"things:\n- person\n- cup", "not one class name"),
        (b'["person", "cup"]', "not one class name"),
        (b"Name\nperson\ncup", "'Name' is a heading"),
        (b"class_names\nperson\ncup", "'class_names' is a heading"),
        (b"person 1\ncup 47", "seems to end in its index"),
        (b"person: 0\ncup: 1", "seems to end in its index"),
        (b"person=0\ncup=1", "seems to end in its index"),
        (b"person|cup|chair", "not one class name"),
        (b"64 64 0 person\n128 0 0 cup", "not one class name"),
        (b"x" * 257, "over 256 characters"),
    ],
)
def test_a_bad_label_file_names_the_cause_and_the_choices(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "labels.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"labels.txt.*{cause}.*coco80"):
        load_vocabulary(str(tmp_path / "labels.txt"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "cup,red\nbowl,blue", "columns are unclear"),
        ("a.csv", "code,name\n1,cup\n2,bowl", "no column is headed `id`"),
        ("a.csv", "id\n0\n1", "columns are unclear"),
        ("a.txt", "```\ncup\n```", "stray characters"),
        ("a.pbtxt", "item { name: 'cup' }", "lacks its id"),
        ("a.yaml", "0: cup\n0: bowl", "'0' is given twice"),
        ("a.json", '{"cup": "0"}', "the index cup is not a whole number"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        load_vocabulary(str(tmp_path / name))


def test_a_name_may_hold_a_comma_or_start_with_a_digit(tmp_path):
    (tmp_path / "a.txt").write_text("???\ntench, Tinca tinca\n3 wheeler\n")
    names = load_vocabulary(str(tmp_path / "a.txt"))
    assert names == {0: "???", 1: "tench, tinca tinca", 2: "3 wheeler"}


@pytest.mark.parametrize("names", [("dock 1", "dock 2"), ("pixel 7", "iphone 12")])
def test_a_name_may_end_in_a_number(tmp_path, names):
    (tmp_path / "a.txt").write_text("\n".join(names))
    assert load_vocabulary(str(tmp_path / "a.txt")) == dict(enumerate(names))


def test_a_label_map_may_have_comments_and_escapes(tmp_path):
    text = r"""item { id: 1  # was id: 5
        name: "12\" pan #2" } item { id: 2 name: "caf\303\251" } item { id: 3 name: "tür" }"""
    (tmp_path / "a.pbtxt").write_text(text, "utf-8")
    assert load_vocabulary(str(tmp_path / "a.pbtxt")) == {1: '12" pan #2', 2: "café", 3: "tür"}
