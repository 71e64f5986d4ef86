"""The state of an unfinished run."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import Optimizer

from vrd_depth_ros.core.files import write_atomically
from vrd_depth_ros.training.errors import TrainingError


@dataclass(frozen=True)
class Checkpoint:
    """A file that only the same command, on the same data, resumes from.

    The signature inside is its mark: `restore` refuses any other file, so none is ever replaced.
    """

    path: Path
    signature: str

    def store(self, step: int, model: nn.Module, optimiser: Optimizer) -> None:
        """Record the state before `step`."""
        tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
        for number, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{name}": value for name, value in state.items()}
        copies = {name: value.cpu().contiguous().clone() for name, value in tensors.items()}
        write_atomically(self.path, save(copies, {"step": str(step), "run": self.signature}))

    def restore(self, model: nn.Module, optimiser: Optimizer) -> int:
        """Load the recorded state, if any, and return the next step."""
        if not self.path.is_file():
            return 0
        try:
            with safe_open(self.path, "pt") as file:
                notes = file.metadata() or {}
        except SafetensorError as error:
            raise TrainingError(
                f"{self.path} is damaged, or is no checkpoint. Move it away to start afresh."
            ) from error
        if notes.get("run") != self.signature:
            raise TrainingError(
                f"{self.path} is from an unfinished run with other data or settings. Repeat that "
                "command to resume it, or delete the file to start afresh."
            )
        owners: dict[str, dict[str, Tensor]] = {}
        for key, value in load_file(self.path).items():
            owner, _, name = key.partition("/")
            owners.setdefault(owner, {})[name] = value
        model.load_state_dict(owners.pop("model"))
        state = {int(number): values for number, values in owners.items()}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return int(notes["step"])
