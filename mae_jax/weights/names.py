"""One table of parameter names, which serves both directions between Flax and PyTorch."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from mae_jax.core.errors import UserError
from mae_jax.core.specs import Tree

type Tensors = dict[str, np.ndarray]

# fmt: off
LAYOUTS =                          ("official",             "hf_video",                        "hf_image",                        "timm")
_MODEL = {
    "encoder/embed":               ("*patch_embed.proj",    "*embeddings.patch_embeddings.projection", "*embeddings.patch_embeddings.projection", "patch_embed.proj"),
    "encoder/class_token":         (None,                   None,                              "*embeddings.cls_token",           "cls_token"),
    "encoder/class_position":      (None,                   None,                              "*embeddings.position_embeddings", "pos_embed"),
    "encoder/positions":           (None,                   None,                              "*embeddings.position_embeddings", "pos_embed"),
    "encoder/block_#":             ("*blocks.#",            "*encoder.layer.#",                "*encoder.layer.#",                "blocks.#"),
    "encoder/norm":                ("*norm",                "*layernorm",                      "*layernorm",                      "norm"),
    "decoder/embed":               ("encoder_to_decoder",   "encoder_to_decoder",              "decoder.decoder_embed",           None),
    "decoder/mask_token":          ("mask_token",           "mask_token",                      "decoder.mask_token",              None),
    "decoder/class_position":      (None,                   None,                              "decoder.decoder_pos_embed",       None),
    "decoder/positions":           (None,                   None,                              "decoder.decoder_pos_embed",       None),
    "decoder/block_#":             ("decoder.blocks.#",     "decoder.decoder_layers.#",        "decoder.decoder_layers.#",        None),
    "decoder/norm":                ("decoder.norm",         "decoder.norm",                    "decoder.decoder_norm",            None),
    "decoder/head":                ("decoder.head",         "decoder.head",                    "decoder.decoder_pred",            None),
    "head/norm":                   ("fc_norm",              "fc_norm",                         None,                              "fc_norm"),
    "head/classes":                ("head",                 "classifier",                      "classifier",                      "head"),
}
_BLOCK = {
    "attention_norm":              ("norm1",                "layernorm_before",                "layernorm_before",                "norm1"),
    "attention/query/bias":        ("attn.q_bias",          "attention.attention.q_bias",      "attention.attention.query.bias",  "attn.qkv.bias"),
    "attention/key/bias":          (None,                   None,                              "attention.attention.key.bias",    "attn.qkv.bias"),
    "attention/value/bias":        ("attn.v_bias",          "attention.attention.v_bias",      "attention.attention.value.bias",  "attn.qkv.bias"),
    "attention/query":             ("attn.qkv",             "attention.attention.query",       "attention.attention.query",       "attn.qkv"),
    "attention/key":               ("attn.qkv",             "attention.attention.key",         "attention.attention.key",         "attn.qkv"),
    "attention/value":             ("attn.qkv",             "attention.attention.value",       "attention.attention.value",       "attn.qkv"),
    "attention/out":               ("attn.proj",            "attention.output.dense",          "attention.output.dense",          "attn.proj"),
    "mlp_norm":                    ("norm2",                "layernorm_after",                 "layernorm_after",                 "norm2"),
    "mlp/up":                      ("mlp.fc1",              "intermediate.dense",              "intermediate.dense",              "mlp.fc1"),
    "mlp/down":                    ("mlp.fc2",              "output.dense",                    "output.dense",                    "mlp.fc2"),
}
# fmt: on
# A * stands for the encoder's prefix. Rows that share a name are joined, in the table's order.
_LEAVES = {"kernel": "weight", "scale": "weight", "bias": "bias"}
_TOKENS = ("class_token", "class_position", "positions", "mask_token")  # [1, tokens, D] in PyTorch


class Naming(NamedTuple):
    layout: str
    prefix: str  # of the encoder's names, such as "encoder." or "videomae."
    cube: tuple[int, int, int]  # tubelet, patch, channels

    @property
    def is_video(self) -> bool:
        return self.layout in ("official", "hf_video")


def _translate(path: str, table: Mapping[str, tuple], column: int) -> tuple[int, str | None]:
    """The row that `path` belongs to, and its name in that column."""
    for row, (ours, theirs) in enumerate(table.items()):
        if match := re.fullmatch(ours.replace("#", r"(?P<n>\d+)") + "(?:/(?P<rest>.+))?", path):
            name, rest = theirs[column], match["rest"]
            if name is None or rest is None:
                return row, name
            if "#" not in ours:
                return row, f"{name}.{_LEAVES[rest]}"
            row, inner = _translate(rest, _BLOCK, column)
            return row, inner and f"{name.replace('#', match['n'])}.{inner}"
    return 0, None


def torch_name(path: str, layout: str, prefix: str) -> str | None:
    """The name of the tensor that holds our parameter `path`, if the layout has one."""
    _, name = _translate(path, _MODEL, LAYOUTS.index(layout))
    return name and name.replace("*", prefix)


def _groups(paths: list[str], naming: Naming) -> dict[str, list[str]]:
    """Each PyTorch name, with the parameters that it holds."""
    column = LAYOUTS.index(naming.layout)
    groups: dict[str, list[str]] = {}
    for path in sorted(paths, key=lambda path: _translate(path, _MODEL, column)[0]):
        name = torch_name(path, naming.layout, naming.prefix)
        if name is None:
            raise UserError(f"The {naming.layout} format has no place for the weight {path}.")
        groups.setdefault(name, []).append(path)
    return groups


def _to_torch(path: str, array: np.ndarray, naming: Naming) -> np.ndarray:
    if path.endswith(_TOKENS):
        return array.reshape(1, -1, array.shape[-1])
    if path == "encoder/embed/kernel":  # [t * p * p * C, D] -> [D, C, t, p, p]
        tubelet, patch, channels = naming.cube
        kernel = array.reshape(tubelet, patch, patch, channels, -1).transpose(4, 3, 0, 1, 2)
        return kernel if naming.is_video else kernel.squeeze(2)
    return array.T


def _from_torch(path: str, tensor: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if path == "encoder/embed/kernel":
        tensor = np.moveaxis(tensor, (0, 1), (-1, -2))
    elif not path.endswith(_TOKENS):
        tensor = tensor.T
    return np.ascontiguousarray(tensor.reshape(shape), np.float32)


def _join_axis(paths: list[str]) -> int:
    return 1 if paths[0].endswith(_TOKENS) else 0


def to_torch(params: Tree, naming: Naming) -> Tensors:
    flat = flatten_dict(params, sep="/")
    return {
        name: np.ascontiguousarray(
            np.concatenate(
                [_to_torch(p, np.asarray(flat[p]), naming) for p in paths], _join_axis(paths)
            )
        )
        for name, paths in _groups(list(flat), naming).items()
    }


def from_torch(tensors: Tensors, like: Tree, naming: Naming, source: object) -> Tree:
    """Parameters with the shapes of `like`. Every tensor must be used, and none be missing."""
    shapes = {path: leaf.shape for path, leaf in flatten_dict(like, sep="/").items()}
    groups = _groups(list(shapes), naming)
    faults = [f"{name} is missing" for name in groups if name not in tensors]
    faults += [f"{name} has no place in the model" for name in tensors if name not in groups]
    flat = {}
    for name in groups.keys() & tensors.keys():
        paths, axis = groups[name], _join_axis(groups[name])
        parts = [_to_torch(p, np.broadcast_to(0, shapes[p]), naming).shape for p in paths]
        ends = np.cumsum([part[axis] for part in parts]).tolist()
        expected = (*parts[0][:axis], ends[-1], *parts[0][axis + 1 :])
        if tensors[name].shape != expected:
            faults.append(f"{name} has shape {tensors[name].shape}, not {expected}")
            continue
        for path, part in zip(paths, np.split(tensors[name], ends[:-1], axis), strict=True):
            flat[path] = _from_torch(path, part, shapes[path])
    if faults:
        more = f"; and {len(faults) - 8} more" * (len(faults) > 8)
        raise UserError(f"{source}: {'; '.join(sorted(faults)[:8])}{more}.")
    return unflatten_dict(flat, sep="/")
