"""`make templates`: renews the stale templates of the default model, or the parts named."""

import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from vrd_depth_ros.backends.cache import write_entry
from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.export import templates
from vrd_depth_ros.backends.export.origins import origin_of
from vrd_depth_ros.core.errors import VrdDepthError
from vrd_depth_ros.core.extras import importing
from vrd_depth_ros.model.bundle import Bundle, open_bundle


def write_template(part: str, bundle: Bundle, folder: Path) -> None:
    """Export a part with PyTorch, and replace its weights by their recipe."""
    with importing("What writes templates", "export", BackendError):
        from vrd_depth_ros.backends.export.exporter import export_part
        from vrd_depth_ros.backends.export.recorder import Recorder

    recorder = Recorder(origin_of(part, bundle).weight_files())
    with recorder.watching():
        export_part(part, bundle, folder)
    for graph in sorted(folder.glob("*.onnx")):
        recorder.strip(graph)
    recorder.write_recipe(folder)
    (folder / templates.TOKENIZER).unlink(missing_ok=True)


def stale_parts(bundle: Bundle) -> list[str]:
    """Return the parts whose template is missing, damaged, or of other weights or code."""
    stale = list(templates.PARTS)
    for part in templates.PARTS:
        with suppress(BackendError):
            template = templates.find_template(part, origin_of(part, bundle))
            if template and template.is_current:
                for name in template.entry.hashes:
                    template.entry.checked(name)
                stale.remove(part)
    return stale


def main(*parts: str) -> None:
    """Write the templates into the default model's folder."""
    if unknown := set(parts) - set(templates.PARTS):
        sys.exit(f"No part is named {unknown.pop()}. Choose from: {', '.join(templates.PARTS)}.")
    try:
        bundle = open_bundle()
        for part in parts or stale_parts(bundle):
            folder, stamp = (
                templates.template_folder(part),
                templates.stamp(origin_of(part, bundle)),
            )
            write_entry(folder, partial(write_template, part, bundle), stamp)
            print(f"Wrote {folder}")
    except VrdDepthError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
