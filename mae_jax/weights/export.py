"""Writes a model for transformers, timm, the official code, or this library."""

import json
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict

from mae_jax.core.console import say
from mae_jax.core.errors import UserError, require, require_choice, require_unused
from mae_jax.weights.architecture import Architecture
from mae_jax.weights.files import OURS, PICKLES, Facts
from mae_jax.weights.model import Model
from mae_jax.weights.names import Naming, Tensors, to_torch

FORMAT = 1
DESCRIPTION, WEIGHTS = "mae_jax_model.json", "model.safetensors"


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")


def _tensors(model: Model, layout: str, prefix: str) -> Tensors:
    """Refuses a model that the layout would compute differently."""
    architecture, encoder = model.architecture, model.architecture.encoder
    naming = Naming(layout, prefix, (encoder.tubelet, encoder.patch, encoder.channels))

    def expressible(condition: object, what: str) -> None:
        require(condition, f"The {layout} format cannot express {what}. Use --to jax.")

    if naming.is_video:
        expressible(not encoder.class_token, "a class token and learned positions in a video model")
        expressible(not encoder.table_grid, "interpolated positions (see --positions rebuild)")
    else:
        expressible(encoder.frames == 1, f"a video model, with num_frames={encoder.frames}")
        expressible(encoder.class_token, "a ViT with fixed positions and no class token")
    if method := architecture.autoencoder:
        expressible(method.target == "clip", f"a decoder for target={method.target}")
        expressible(naming.is_video or method.image_mae_decoder, "VideoMAE's decoder on images")
    expressible(layout != "hf_image" or architecture.head.pool == "class", "mean pooling")
    return to_torch(model.params, naming)


def _extra_facts(architecture: Architecture) -> Facts:
    """What no other format has a place for."""
    facts = {"format": FORMAT, **vars(architecture.framing)}
    if method := architecture.autoencoder:
        facts |= {"mask": method.mask, "mask_ratio": method.mask_ratio}
    return facts | {
        "output_epsilon": method.output_epsilon if method else architecture.head.epsilon
    }


def _all_facts(architecture: Architecture) -> Facts:
    encoder, method = architecture.encoder, architecture.autoencoder
    return _extra_facts(architecture) | {
        "num_heads": encoder.heads,
        "num_frames": encoder.frames,
        **{key: getattr(encoder, key) for key in ("image_size", "epsilon", "mean", "std")},
        "decoder_num_heads": method and method.decoder_heads,
        "normalize_target": method and method.normalize_target,
        "pool": architecture.head.pool if encoder.class_token or not encoder.final_norm else None,
        "labels": architecture.labels,
        "multi_label": architecture.multi_label,
    }


def _write_file(path: Path, tensors: Tensors, facts: Facts, wrapper: str | None = None) -> None:
    if path.suffix.lower() == ".safetensors":
        safetensors.numpy.save_file(tensors, path, {"format": "pt", OURS: json.dumps(facts)})
        return
    try:
        import torch
    except ImportError as error:
        raise UserError(
            "Writing a .pth needs PyTorch. Install it, or name a .safetensors file."
        ) from error
    state = {name: torch.tensor(tensor) for name, tensor in tensors.items()}
    torch.save({wrapper: state, OURS: json.dumps(facts)} if wrapper else state, path)


def _official(model: Model, path: Path) -> None:
    require(path.suffix.lower() in (".safetensors", *PICKLES), "Name a .pth or .safetensors file.")
    tensors = _tensors(model, "official", "" if model.labels else "encoder.")
    _write_file(path, tensors, _all_facts(model.architecture), wrapper="model")


def _timm(model: Model, path: Path) -> None:
    architecture, encoder = model.architecture, model.architecture.encoder
    if architecture.videomae and encoder.frames == 1:
        say("timm has no MAE decoder, so only the encoder is written.")
        model = Model(
            Architecture(encoder, architecture.head), {"encoder": model.params["encoder"]}
        )
    tensors, facts = _tensors(model, "timm", ""), _all_facts(model.architecture)
    if path.suffix.lower() in (".safetensors", *PICKLES):
        _write_file(path, tensors, facts)
        return
    pool = {"class": "token", "mean": "avg"}[architecture.head.pool]
    arguments = {"embed_dim": encoder.width, "depth": encoder.depth, "num_heads": encoder.heads}
    arguments |= {"patch_size": encoder.patch, "in_chans": encoder.channels}
    config = {
        "architecture": "vit_base_patch16_224",  # any plain ViT: model_args set every size
        "num_classes": architecture.head.classes,
        "global_pool": pool,
        "label_names": model.labels,
        "model_args": arguments
        | {"img_size": encoder.image_size, "mlp_ratio": encoder.mlp_ratio}
        | {"global_pool": pool, "fc_norm": architecture.head.norm},
        "pretrained_cfg": {
            "input_size": (encoder.channels, *encoder.image_size),
            "num_classes": architecture.head.classes,
            **{
                "mean": encoder.mean,
                "std": encoder.std,
                "interpolation": "bilinear",
                "crop_pct": 1.0,
            },
        },
        OURS: _extra_facts(model.architecture) | {"epsilon": encoder.epsilon},
    }
    path.mkdir()
    _write_file(path / WEIGHTS, tensors, {"format": FORMAT})
    _write_json(path / "config.json", config)


def _transformers_config(architecture: Architecture) -> dict[str, Any]:
    encoder, method = architecture.encoder, architecture.autoencoder
    height, width = encoder.image_size
    family = "VideoMAE" if not encoder.class_token else "ViTMAE" if method else "ViT"
    classifier = "ForImageClassification" if encoder.class_token else "ForVideoClassification"
    config = {
        "model_type": {"VideoMAE": "videomae", "ViTMAE": "vit_mae", "ViT": "vit"}[family],
        "architectures": [
            family
            + ("ForPreTraining" if method else classifier if architecture.labels else "Model")
        ],
        "hidden_size": encoder.width,
        "num_hidden_layers": encoder.depth,
        "num_attention_heads": encoder.heads,
        "intermediate_size": round(encoder.width * encoder.mlp_ratio),
        "hidden_act": "gelu",
        "layer_norm_eps": encoder.epsilon,
        "image_size": height if height == width else (height, width),
        "patch_size": encoder.patch,
        "num_channels": encoder.channels,
        OURS: _extra_facts(architecture),
    }
    if family == "VideoMAE":
        config |= {"num_frames": encoder.frames, "tubelet_size": encoder.tubelet}
        config["use_mean_pooling"] = not encoder.final_norm
    if method:
        config |= {
            "decoder_hidden_size": method.decoder_width,
            "decoder_num_hidden_layers": method.decoder_depth,
            "decoder_num_attention_heads": method.decoder_heads,
            "decoder_intermediate_size": round(method.decoder_width * encoder.mlp_ratio),
            "norm_pix_loss": method.normalize_target,
        }
    if architecture.labels:
        config["id2label"] = dict(enumerate(architecture.labels))
        config["label2id"] = {name: number for number, name in enumerate(architecture.labels)}
        config["problem_type"] = (
            f"{'multi' if architecture.multi_label else 'single'}_label_classification"
        )
    return config


def _hf(model: Model, path: Path) -> None:
    encoder, config = model.architecture.encoder, _transformers_config(model.architecture)
    image = encoder.class_token and encoder.frames == 1
    prefix = (
        "" if config["architectures"][0].endswith("Model") else "vit." if image else "videomae."
    )
    tensors = _tensors(model, "hf_image" if image else "hf_video", prefix)
    size = dict(zip(("height", "width"), encoder.image_size, strict=True))
    processor: dict[str, Any] = {
        "image_mean": encoder.mean,
        "image_std": encoder.std,
        "resample": 2,
    }
    processor |= {"do_resize": True, "do_rescale": True, "do_normalize": True}
    path.mkdir()
    if image:
        processor |= {"image_processor_type": "ViTImageProcessor", "size": size}
    else:
        # The edge that lets a 16:9 frame cover the crop, whichever way the crop lies.
        edge = max(size["height"], math.ceil(size["width"] * 9 / 16))
        processor |= {"size": {"shortest_edge": edge}, "do_center_crop": True, "crop_size": size}
        video = {
            "video_processor_type": "VideoMAEVideoProcessor",
            "do_convert_rgb": encoder.channels == 3,
        }
        _write_json(path / "video_preprocessor_config.json", processor | video)
        processor["image_processor_type"] = "VideoMAEImageProcessor"
    _write_json(path / "preprocessor_config.json", processor)
    _write_json(path / "config.json", config)
    _write_file(path / WEIGHTS, tensors, {"format": FORMAT})


def _jax(model: Model, path: Path) -> None:
    flat = flatten_dict(model.params, sep="/")
    known = flatten_dict(model.architecture.parameter_shapes(), sep="/")
    if extra := sorted({name.partition("/")[0] for name in flat.keys() - known.keys()}):
        say(f"Left out the weights that only the run's own method can use: {', '.join(extra)}.")
    path.mkdir()
    safetensors.numpy.save_file({k: np.ascontiguousarray(flat[k]) for k in known}, path / WEIGHTS)
    _write_json(path / DESCRIPTION, {"format": FORMAT, "model": model.architecture.to_json()})


WRITERS: dict[str, Callable[[Model, Path], None]] = {
    "hf": _hf,
    "official": _official,
    "timm": _timm,
    "jax": _jax,
}


def export(model: Model, destination: Path, to: str) -> None:
    """Writes beside `destination` and renames, so it appears whole or not at all."""
    require_choice("--to", to, WRITERS)
    require_unused(destination)
    destination = destination.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".mae_jax_") as drafts:
        draft = Path(drafts, destination.name)
        WRITERS[to](model, draft)
        draft.rename(destination)
