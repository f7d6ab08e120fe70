#!/usr/bin/env python3
"""Exports a pretrained timm classifier to ONNX, with its class names in the metadata.

pip install torch timm onnx
tools/models/export_timm.py resnet50.a1_in1k resnet50.onnx
"""

import argparse
import json
from pathlib import Path

import onnx
import timm
import torch
from timm.data import ImageNetInfo, infer_imagenet_subset, resolve_model_data_config


def class_names(model: torch.nn.Module) -> list[str]:
    subset = infer_imagenet_subset(model)
    if subset is None:
        return []
    info = ImageNetInfo(subset)
    return [info.index_to_description(index) for index in range(info.num_classes())]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "name", help="a model under huggingface.co/timm, such as resnet50.a1_in1k"
    )
    parser.add_argument("output", type=Path, help="the .onnx file to write")
    args = parser.parse_args()

    model = timm.create_model(args.name, pretrained=True).eval()
    config = resolve_model_data_config(model)
    args.output.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model,
        (torch.zeros(1, *config["input_size"]),),
        str(args.output),
        input_names=["image"],
        output_names=["scores"],
        dynamic_axes={"image": {0: "batch"}, "scores": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )

    exported = onnx.load(args.output)
    exported.graph.name = args.name
    if names := class_names(model):
        onnx.helper.set_model_props(exported, {"labels": json.dumps(names)})
    onnx.save(exported, args.output)

    mean, std = (",".join(map(str, config[key])) for key in ("mean", "std"))
    print(f"clfuse run {args.output} -i PHOTO --mean {mean} --std {std}")


if __name__ == "__main__":
    main()
