"""Reads other frameworks' files: their tensors, and whatever they say about the model."""

import argparse
import json
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Teaches NumPy bfloat16, which safetensors files may hold.
import safetensors

from mae_jax.core.errors import UserError, require
from mae_jax.weights.names import Tensors

type Facts = dict[str, Any]  # named as the overrides of `load` are; see `infer`

OURS = "mae_jax"  # the key under which exports keep the facts that their format has no place for
PICKLES = (".pth", ".pt", ".bin", ".ckpt")
_WRAPPERS = ("model", "module", "state_dict")
# Training checkpoints hold these in their arguments and optimiser state. None is ever called.
_INERT = [
    f"numpy.{core}.multiarray.{name}"
    for core in ("core", "_core")
    for name in ("scalar", "_reconstruct")
] + ["numpy.dtype", "numpy.ndarray", "pathlib.PosixPath"]
_FROM_ARGS = {"num_frames": "num_frames", "input_size": "image_size", "sampling_rate": "stride"}
_FROM_ARGS |= {"normlize_target": "normalize_target", "mask_ratio": "mask_ratio"}  # sic
_FROM_TRANSFORMERS = {
    "num_attention_heads": "num_heads",
    "decoder_num_attention_heads": "decoder_num_heads",
    "num_frames": "num_frames",
    "image_size": "image_size",
    "layer_norm_eps": "epsilon",
    "norm_pix_loss": "normalize_target",
    "image_mean": "mean",
    "image_std": "std",
}
_FROM_TIMM = {"num_heads": "num_heads", "mean": "mean", "std": "std", "label_names": "labels"}


def _renamed(values: Mapping[str, Any], names: Mapping[str, str]) -> Facts:
    plain = (int, float, list, tuple)
    return {ours: values[key] for key, ours in names.items() if isinstance(values.get(key), plain)}


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error


def _read_pickle(path: Path) -> tuple[Tensors, Facts]:
    try:
        import torch
    except ImportError as error:
        raise UserError(f"Reading {path} needs PyTorch: pip install torch") from error

    def ignore(*_: object) -> None: ...

    inert = [(type("Inert", (), {"__init__": ignore, "__setstate__": ignore}), n) for n in _INERT]
    try:
        with torch.serialization.safe_globals([argparse.Namespace, *inert]):
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, IndexError, KeyError) as error:
        reason = next(
            (line for line in str(error).splitlines() if "GLOBAL" in line), "it is damaged"
        )
        raise UserError(
            f"{path} cannot be read safely: {reason.split('. ')[0].strip()}."
        ) from error
    require(isinstance(stored, dict), f"{path} does not hold a dictionary of weights.")
    state = next((stored[key] for key in _WRAPPERS if isinstance(stored.get(key), dict)), stored)
    tensors = {k: v.detach().float().numpy() for k, v in state.items() if torch.is_tensor(v)}
    args = getattr(stored.get("args"), "__dict__", {})
    facts = _renamed(args, _FROM_ARGS) | (
        {"sampling": "segments"} if args.get("data_set") == "SSV2" else {}
    )
    return tensors, facts | json.loads(stored.get(OURS, "{}"))


def read_file(path: Path) -> tuple[Tensors, Facts]:
    if path.suffix.lower() in PICKLES:
        return _read_pickle(path)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return tensors, json.loads((file.metadata() or {}).get(OURS, "{}"))
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} is not a whole safetensors file: {error}") from error


def _transformers_facts(folder: Path, config: dict[str, Any]) -> Facts:
    kind, activation = config["model_type"], config.get("hidden_act", "gelu")
    require(kind in ("videomae", "vit", "vit_mae"), f"{folder} holds a {kind}, not a plain ViT.")
    require(activation == "gelu", f"{folder} has hidden_act={activation}; only gelu is supported.")
    processors = [read_json(path) for path in sorted(folder.glob("*preprocessor_config.json"))]
    facts = _renamed((processors or [{}])[0] | config, _FROM_TRANSFORMERS)
    if kind == "videomae":  # transformers fixes the last norm's epsilon
        facts |= {
            "output_epsilon": 1e-5,
            "pool": "mean" if config.get("use_mean_pooling", True) else "first",
        }
    names = {int(number): name for number, name in config.get("id2label", {}).items()}
    if any(name != f"LABEL_{number}" for number, name in names.items()):
        facts["labels"] = [names[number] for number in sorted(names)]
    return facts | {"multi_label": config.get("problem_type") == "multi_label_classification"}


def _timm_facts(config: dict[str, Any]) -> Facts:
    pretrained = config.get("pretrained_cfg", {})
    facts = _renamed(pretrained | config | config.get("model_args", {}), _FROM_TIMM)
    if "input_size" in pretrained:
        facts["image_size"] = pretrained["input_size"][1:]
    return facts | {"pool": {"token": "class", "avg": "mean"}.get(config.get("global_pool", ""))}


def read_folder(folder: Path) -> tuple[Tensors, Facts]:
    """A folder that transformers or timm saved."""
    files = sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    require(
        files and (folder / "config.json").is_file(),
        f"{folder} holds no model: no checkpoint yet, and no config.json with weights beside it.",
    )
    config = read_json(folder / "config.json")
    facts = _transformers_facts(folder, config) if "model_type" in config else _timm_facts(config)
    tensors = {name: tensor for file in files for name, tensor in read_file(file)[0].items()}
    return tensors, facts | config.get(OURS, {})


def download(name: str) -> Path:
    import huggingface_hub

    def fetch(*patterns: str) -> Path:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=["*.json", *patterns]))

    try:
        folder = fetch("model*.safetensors")
        return folder if any(folder.glob("*.safetensors")) else fetch("pytorch_model*.bin")
    except OSError as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"{name} is not a path, and the Hugging Face Hub said: {reason}") from error
