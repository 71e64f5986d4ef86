"""The package in clean virtual environments, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from contextlib import closing
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support.project import ROOT, copy_checkout, package_files, run
from vrd_depth_ros.camera.pictures import write_picture
from vrd_depth_ros.messages.definitions import make_message
from vrd_depth_ros.messages.sensor_outputs import detections_message, header_message, image_message
from vrd_depth_ros.replay.bag_writer import BagWriter

pytestmark = pytest.mark.install

INHERITED = ("PYTHONPATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "AMENT_", "ROS_", "_ROS_")
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(INHERITED)}
# What Ubuntu 22.04, and with it Humble and JetPack 6, comes with.
OLDEST = (
    *("numpy==1.21.5", "opencv-python-headless==4.5.4.60", "scipy==1.8.0"),
    *("pillow==9.0.1", "jinja2==3.0.3"),
)
LIGHT_SUITES = (
    *("camera", "detections", "drawing", "graph", "messages", "perception", "settings"),
    *("stream", "tracking"),
)
full_install = pytest.mark.skipif(
    not os.environ.get("VRD_DEPTH_FULL_INSTALL"),
    reason="installs PyTorch again (6 GB): set VRD_DEPTH_FULL_INSTALL=1",
)


def detected(program, folder, **variables):
    """Return the labels that the bundled detector gives the photograph that `use` wrote."""
    env = CLEAN | {"VRD_DEPTH_CACHE": str(folder / "cache")} | variables
    run(program, "image", "photo.png", "--out", "found", cwd=folder, env=env)
    objects = json.loads((folder / "found/graph.json").read_text())["objects"]
    return [each["label"] for each in objects]


def find_python(*minors):
    """Return the first of these Python 3 releases that is on PATH or in pyenv."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    for minor in minors:
        for python in (shutil.which(f"python3.{minor}"), *pyenv.glob(f"3.{minor}.*/bin/python")):
            probe = [python, "-c", "import ensurepip"]
            if python and subprocess.run(probe, env=CLEAN, capture_output=True).returncode == 0:
                return python
    pytest.skip(f"needs Python 3.{minors[-1]} with venv, on PATH or in pyenv")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = copy_checkout(tmp_path_factory.mktemp("source") / "vrd_depth_ros")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    """The wheel that pip builds from a git URL."""
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, f"git+{clone.as_uri()}")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "bundle"
    run("vrd-depth", "export", "--out", folder)
    return folder


@pytest.fixture
def install(tmp_path):
    """Make a virtual environment with these requirements, and give its `bin` folder."""

    def make(python, *requirements):
        run(python, "-m", "venv", tmp_path / "venv", env=CLEAN)
        pip = [tmp_path / "venv/bin/pip", "install", "--no-compile"]
        run(*pip, "-c", ROOT / "requirements/constraints.txt", *requirements, env=CLEAN)
        return tmp_path / "venv/bin"

    yield make
    shutil.rmtree(tmp_path / "venv", ignore_errors=True)


@pytest.fixture
def use(tmp_path, motorcycle):
    """Run `image` and `replay` on a photograph and a bag of it, and check that they agree."""
    write_picture(tmp_path / "photo.png", motorcycle.rgb)
    # No vocabulary has the last name, so it goes through the text encoder.
    labels = [each.label for each in motorcycle.detections[:-1]] + ["tin of yellow wax"]
    found = [replace(d, label=n) for d, n in zip(motorcycle.detections, labels, strict=True)]
    rows = [{"label": each.label, "score": each.score, "box": each.box} for each in found]
    (tmp_path / "boxes.json").write_text(json.dumps(rows))
    with closing(BagWriter(tmp_path / "bag")) as bag:
        header = header_message(make_message, 10**9, "camera")
        bag.write("/image", 10**9, image_message(make_message, header, motorcycle.rgb))
        bag.write("/detections", 10**9, detections_message(make_message, header, found))

    def commands(program, *parameters, **variables):
        env = CLEAN | {"VRD_DEPTH_CACHE": str(tmp_path / "cache")} | variables
        for arguments in (
            "image photo.png --detections boxes.json --out picture",
            "replay bag --jsonl graphs.jsonl --out replayed --report report.html --overwrite",
        ):
            every_pair = ["-p", "min_relation_score:=0", "-p", "tracking:=false"]
            run(program, *arguments.split(), *every_pair, *parameters, cwd=tmp_path, env=env)
        picture = json.loads((tmp_path / "picture/graph.json").read_text())
        replayed = json.loads((tmp_path / "graphs.jsonl").read_text())
        assert [each["label"] for each in picture["objects"]] == labels
        assert 1.5 < picture["objects"][0]["depth"] < 4
        assert len(picture["relations"]) == len(labels) * (len(labels) - 1)
        assert replayed["relations"] == picture["relations"]
        return env

    return commands


def test_the_wheel_holds_the_package_its_model_and_its_messages(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    expected = {f"vrd_depth_ros/{name}" for name in package_files(ROOT / "vrd_depth_ros")}
    for folder in ("config", "models", "msg"):
        expected |= {f"vrd_depth_ros/share/{folder}/{n}" for n in package_files(ROOT / folder)}
    assert {name for name in names if ".dist-info/" not in name} == expected


@pytest.mark.parametrize(
    ("minors", "pins"), [((10,), OLDEST), ((14, 13, 12, 11), ())], ids=["oldest", "newest"]
)
def test_the_openvino_extra_runs_the_default_model_and_an_exported_bundle(
    minors, pins, clone, wheel, exported, install, use, tmp_path
):
    programs = install(find_python(*minors), f"{wheel}[openvino]", *pins)
    run(programs / "vrd-depth", "build", env=CLEAN | {"VRD_DEPTH_CACHE": str(tmp_path / "cache")})
    nothing_fetched = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "no hub")}
    use(programs / "vrd-depth", **nothing_fetched)
    assert "motorcycle" in detected(programs / "vrd-depth", tmp_path, **nothing_fetched)
    env = use(programs / "vrd-depth", "-p", f"model:={exported}", **nothing_fetched)
    report = run(programs / "vrd-depth", "doctor", "-p", f"model:={exported}", env=env)
    assert "Lacks torch, torchvision, transformers" in report

    if pins:
        run(programs / "pip", "install", "pytest", "scikit-image", *pins, env=CLEAN)
        suites = [clone / "test" / name for name in LIGHT_SUITES]
        pytest_command = [programs / "pytest", "-q", "-m", "not ros", "-p", "no:cacheprovider"]
        run(*pytest_command, *suites, cwd=tmp_path, env=CLEAN)


def test_the_export_extra_replaces_a_pillow_that_transformers_does_not_support():
    def pillow(lines):
        return next(Requirement(n).specifier for n in lines if n.lower().startswith("pillow"))

    ours = pillow((ROOT / "requirements/export.txt").read_text().splitlines())
    assert "9.0.1" not in ours
    assert all(floor.version in pillow(metadata.requires("transformers")) for floor in ours)


@full_install
def test_the_colcon_recipe_runs_the_default_model_over_the_oldest_libraries(
    wheel, install, use, tmp_path
):
    programs = install(find_python(10), *OLDEST)
    recipe = [f"-r{ROOT}/requirements/{name}.txt" for name in ("runtime", "openvino", "export")]
    run(programs / "pip", "install", "--no-compile", *recipe, OLDEST[0], env=CLEAN)
    run(programs / "pip", "install", "--no-deps", wheel, env=CLEAN)
    use(programs / "vrd-depth")
    assert "motorcycle" in detected(programs / "vrd-depth", tmp_path)


@full_install
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_export_extra_runs_the_default_model(origin, wheel, clone, install, use, tmp_path):
    url = wheel.as_uri() if origin == "wheel" else f"git+file://localhost{clone}"
    programs = install(sys.executable, f"vrd_depth_ros[export] @ {url}")
    use(programs / "vrd-depth")
    assert "motorcycle" in detected(programs / "vrd-depth", tmp_path)


def test_the_jetson_requirements_resolve_for_aarch64_and_keep_the_systems_libraries(tmp_path):
    page = (ROOT / "docs/install.md").read_text().split("## On a Jetson")[1].replace("\\\n", " ")
    recipe = next(line for line in page.splitlines() if line.startswith("pip install"))
    glibc = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 36))]
    jetpack = [f"--platform={name}_aarch64" for name in glibc] + ["--only-binary=:all:"]
    resolve = ["--dry-run", "--target=unused", "--report=report.json", *jetpack]
    (tmp_path / "src").mkdir()
    (tmp_path / "src/vrd_depth_ros").symlink_to(ROOT)
    run(find_python(10), "-m", "venv", tmp_path / "venv", env=CLEAN)
    run(tmp_path / "venv/bin/pip", "install", "--upgrade", "pip", env=CLEAN)
    command = f"system_numpy=1.21.5; venv/bin/{recipe} {' '.join(resolve)}"
    run("bash", "-c", command, cwd=tmp_path, env=CLEAN)
    chosen = json.loads((tmp_path / "report.json").read_text())["install"]
    versions = {each["metadata"]["name"].lower(): each["metadata"]["version"] for each in chosen}
    assert versions["numpy"] == "1.21.5"
    assert versions["cuda-python"].startswith("12.6.")
    assert not [name for name in versions if name.startswith(("opencv", "tensorrt", "torch"))]
