from dataclasses import replace

import pytest

from vrd_depth_ros.core.errors import ModelError
from vrd_depth_ros.model.bundle import MANIFEST, open_bundle, write_manifest


def test_a_manifest_comes_back_as_it_was_written(tmp_path):
    shipped = open_bundle().manifest
    manifest = replace(shipped, depth=replace(shipped.depth, focal=None, range=(0, float("inf"))))
    write_manifest(tmp_path, manifest)
    assert open_bundle(tmp_path).manifest == manifest


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 1', '"format_version": 99', "format version 99.*Upgrade"),
        ('"predicates"', '"words"', "damaged.*missing required field `predicates`"),
        ('"kind": "metric"', '"kind": 3', r"damaged.*depth\.kind"),
    ],
)
def test_a_bad_manifest_is_named_with_the_cause(tmp_path, old, new, cause):
    write_manifest(tmp_path, open_bundle().manifest)
    (tmp_path / MANIFEST).write_text((tmp_path / MANIFEST).read_text().replace(old, new))
    with pytest.raises(ModelError, match=cause):
        open_bundle(tmp_path)
