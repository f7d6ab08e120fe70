#!/usr/bin/env python3
"""Writes models for tools/bench/compare.py, with seeded weights and no download.

pip install -r tools/bench/requirements.txt
tools/models/export_models.py build/models [NAME...]

Each FOLDER/NAME/ gets model.onnx, INPUT.npy for each input, and PyTorch's answer in expected.npz.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

Recipe = tuple[nn.Module, dict[str, torch.Tensor]]

# The name of the file, beside a model, that holds the name of its recipe.
RECIPE_FILE = "recipe.txt"


def classifier(name: str, batch: int = 1, **options: bool) -> Recipe:
    import torchvision

    model = torchvision.models.get_model(name, weights=None, **options)
    return model, {"x": torch.randn(batch, 3, 224, 224)}


class HiddenStates(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids, attention_mask=mask, use_cache=False)[0]


def transformer(family: str, tokens: int, **sizes: int) -> Recipe:
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.for_model(family, **sizes)
    model = AutoModel.from_config(config, attn_implementation="sdpa")
    ids = torch.randint(config.vocab_size, (1, tokens))
    return HiddenStates(model), {
        "input_ids": ids,
        "attention_mask": torch.ones_like(ids),
    }


def sgemm(size: int) -> Recipe:
    return nn.Linear(size, size, bias=False), {"x": torch.randn(size, size)}


RECIPES: dict[str, Callable[[], Recipe]] = {
    "resnet18": partial(classifier, "resnet18"),
    "resnet50": partial(classifier, "resnet50"),
    "mobilenet_v2": partial(classifier, "mobilenet_v2"),
    "googlenet": partial(classifier, "googlenet", aux_logits=False, init_weights=False),
    "minilm": partial(
        transformer,
        "bert",
        128,
        hidden_size=384,
        intermediate_size=1536,
        num_hidden_layers=6,
        num_attention_heads=12,
    ),
    "efficientnet_b0": partial(classifier, "efficientnet_b0"),
    "shufflenet_v2_x1_0": partial(classifier, "shufflenet_v2_x1_0"),
    "resnext50_32x4d": partial(classifier, "resnext50_32x4d"),
    "convnext_tiny": partial(classifier, "convnext_tiny"),
    "llama": partial(
        transformer,
        "llama",
        77,
        hidden_size=512,
        intermediate_size=1376,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=2,
        vocab_size=8000,
    ),
    "resnet18_batch8": partial(classifier, "resnet18", 8),
    "sgemm": partial(sgemm, 1024),
}


def seed_weights(model: nn.Module) -> None:
    """Each layer roughly keeps its input's size, and no weight is a 0 or a 1 that a runtime could drop."""
    for name, weight in model.named_parameters():
        if name.endswith("bias"):
            weight.normal_(0.1, 0.1)
        elif weight.squeeze().dim() <= 1:
            weight.uniform_(0.5, 1.0)
        elif "embed" in name:
            weight.normal_()
        else:
            weight.normal_(0, weight[0].numel() ** -0.5)


def fit_batch_norms(model: nn.Module, inputs: dict[str, torch.Tensor]) -> None:
    """Gives each BatchNorm the statistics of what reaches it, as training would."""
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:
        model(*inputs.values())
    model.eval()


@torch.no_grad()
def build(name: str) -> Recipe:
    """The same module and inputs every time."""
    torch.manual_seed(0)
    model, inputs = RECIPES[name]()
    seed_weights(model.eval())
    fit_batch_norms(model, inputs)
    return model, inputs


@torch.no_grad()
def export(name: str, folder: Path) -> None:
    model, inputs = build(name)
    answer = model(*inputs.values()).numpy()
    folder.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That a trace holds for these shapes alone.
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            str(folder / "model.onnx"),
            input_names=list(inputs),
            output_names=["y"],
            opset_version=17,
            dynamo=False,
        )
    for key, value in inputs.items():
        np.save(folder / f"{key}.npy", value.numpy())
    np.savez(folder / "expected.npz", y=answer)
    (folder / RECIPE_FILE).write_text(name + "\n")
    print(
        f"{folder}: y {list(answer.shape)}, root mean square {np.sqrt(np.mean(answer**2)):.2f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(RECIPES)}")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in RECIPES]:
        parser.error(f"no model is called {unknown[0]}; there are {', '.join(RECIPES)}")
    for name in args.names or RECIPES:
        export(name, args.folder / name)


if __name__ == "__main__":
    main()
