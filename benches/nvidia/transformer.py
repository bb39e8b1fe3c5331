"""A training step of a transformer so small that launches set the pace."""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

WORDS, WIDTH, HEADS, DEPTH, BATCH, LENGTH = 1024, 128, 4, 4, 4, 64


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.widen = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        heads = self.project(state).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = heads.unbind()
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        state = state + self.merge(attended.transpose(1, 2).flatten(2))
        return state + self.widen(state)


def training_step() -> Callable[[], None]:
    """Builds a model on the GPU, and returns the function that trains it by one step."""
    torch.manual_seed(0)
    layers = (Layer() for _ in range(DEPTH))
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.Linear(WIDTH, WORDS)).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    text = torch.randint(WORDS, (BATCH, LENGTH), device="cuda")
    answers = torch.randint(WORDS, (BATCH * LENGTH,), device="cuda")

    def step() -> None:
        optimizer.zero_grad()
        functional.cross_entropy(model(text).view(-1, WORDS), answers).backward()
        optimizer.step()

    return step
