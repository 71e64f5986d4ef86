"""Class names as sentence embeddings."""

from collections.abc import Sequence

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from vrd_depth_ros.core.arrays import Floats
from vrd_depth_ros.model.manifest import Pretrained
from vrd_depth_ros.model.runner import LABEL_WIDTH
from vrd_depth_ros.networks.pretrained import folder_of

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class TextEncoder(nn.Module):
    """The mean of a name's token vectors, at unit length."""

    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__()
        folder = folder_of(pretrained)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.model = AutoModel.from_pretrained(folder, attn_implementation="eager")

    def forward(self, tokens: Tensor) -> Tensor:
        """Map the [1, T] token ids of one name, without padding, to [1, LABEL_WIDTH]."""
        hidden = self.model.embeddings(input_ids=tokens, token_type_ids=torch.zeros_like(tokens))
        hidden = self.model.encoder(hidden).last_hidden_state
        return functional.normalize(hidden.mean(1), dim=-1)

    @torch.no_grad()
    def embed(self, labels: Sequence[str]) -> Floats:
        """Return one row per name; the unknown class, "", is all zeros."""
        rows = np.zeros((len(labels), LABEL_WIDTH), np.float32)
        for index, label in enumerate(labels):
            if label:
                rows[index] = self(torch.tensor([self.tokenizer.encode(label).ids]))[0].numpy()
        return rows


def load_text_encoder(pretrained: Pretrained) -> TextEncoder:
    """Load the text encoder that a manifest names."""
    return TextEncoder(pretrained).eval()
