"""Templates: the default model's graphs without their weights, which become an export with NumPy.

They ship in models/templates, and `make templates` renews them.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

from vrd_depth_ros.backends.cache import Entry, read_entry
from vrd_depth_ros.backends.errors import BackendError
from vrd_depth_ros.backends.export import recipes
from vrd_depth_ros.backends.export.origins import Origin
from vrd_depth_ros.core.resources import resource_dir
from vrd_depth_ros.networks.pretrained import folder_of

PARTS = ("networks", "text", "detector")
TOKENIZER = "tokenizer.json"


def template_folder(part: str) -> Path:
    """Return where a part's template is kept."""
    return resource_dir("models") / "templates" / part


def stamp(origin: Origin) -> str:
    """Return what a template records of the data and the code that it was made from."""
    return f"{origin.contents} {origin.code}"


@dataclass(frozen=True)
class Template:
    """A part's files, with a recipe in place of the weights."""

    entry: Entry
    origin: Origin

    @property
    def is_current(self) -> bool:
        """Whether the networks' code is still what the template was made from."""
        return self.entry.source == stamp(self.origin)

    def fill(self, folder: Path) -> None:
        """Write the whole part into a folder."""
        try:
            recipes.fill(self.entry, self.origin.weight_files(), folder)
        except BackendError as error:
            raise _damaged(self.entry.folder) from error
        if text := self.origin.encoders.get("text"):
            shutil.copyfile(folder_of(text) / TOKENIZER, folder / TOKENIZER)


def find_template(part: str, origin: Origin) -> Template | None:
    """Return the part's template, if there is one for these very weights."""
    folder = template_folder(part)
    if not folder.exists():
        return None
    try:
        entry = read_entry(folder)
    except BackendError as error:
        raise _damaged(folder) from error
    return Template(entry, origin) if entry.source.startswith(f"{origin.contents} ") else None


def _damaged(folder: Path) -> BackendError:
    return BackendError(
        f"{folder} is damaged. Install vrd_depth_ros again, or in a checkout run `make templates`."
    )
