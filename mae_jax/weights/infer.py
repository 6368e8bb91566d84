"""Works out a model from PyTorch tensors, and from the facts that shapes cannot tell."""

import math
import re
from typing import Any

import numpy as np

from mae_jax.core.console import say
from mae_jax.core.errors import UserError, require
from mae_jax.models.network import Head
from mae_jax.models.sizes import SIZES
from mae_jax.models.vit import ViT
from mae_jax.weights.architecture import Architecture, Framing
from mae_jax.weights.files import Facts
from mae_jax.weights.model import Model
from mae_jax.weights.names import Naming, Tensors, from_torch, torch_name

_PUBLISHED = [size for name, size in SIZES.items() if name != "tiny"]
_HEADS = {(192, 12): 3} | {(size.width, size.depth): size.heads for size in _PUBLISHED}
_DECODER_HEADS = {(size.width, size.decoder_width): size.decoder_heads for size in _PUBLISHED}
_EMBEDDING = re.compile(
    r"(.*?)(patch_embed\.proj|embeddings\.patch_embeddings\.projection)\.weight"
)


def as_pair(size: Any) -> tuple[int, int]:
    height, width = np.broadcast_to(size, 2).tolist()
    return height, width


def _recognise(tensors: Tensors, source: object) -> tuple[Tensors, Naming]:
    """Finds the layout, and brings other spellings of a name to the table's."""
    tensors = {re.sub(r"^(module\.|_orig_mod\.|model\.)+", "", k): v for k, v in tensors.items()}
    match = next(filter(None, map(_EMBEDDING.fullmatch, tensors)), None)
    if match is None or tensors[match[0]].ndim not in (4, 5):
        raise UserError(f"{source} is not a ViT: patch_embed.proj.weight is missing or misshapen.")
    prefix, kernel = match[1], tensors[match[0]]
    video = kernel.ndim == 5
    layouts = ("timm", "official") if match[2].startswith("patch") else ("hf_image", "hf_video")
    naming = Naming(
        layouts[video], prefix, (kernel.shape[2] if video else 1, kernel.shape[-1], kernel.shape[1])
    )

    def respell(name: str) -> str:
        name = re.sub(rf"^{re.escape(prefix)}(?=(fc_norm|head)\.)", "", name)
        return re.sub(r"\.(q|v)(uery|alue)\.bias$", r".\1_bias", name) if video else name

    # The softmax cancels a key bias, and no ViT output that we give passes through the pooler.
    unused = r"\.key\.bias$" if video else r"\bpooler\.dense\."
    return {respell(k): v for k, v in tensors.items() if not re.search(unused, k)}, naming


class _Shapes:
    """Looks up tensors by our names for them."""

    def __init__(self, tensors: Tensors, naming: Naming, source: object) -> None:
        self._tensors, self._naming, self._source = tensors, naming, source

    def _name(self, path: str) -> str:
        return torch_name(path, self._naming.layout, self._naming.prefix) or ""

    def has(self, *paths: str) -> bool:
        return any(self._name(path) in self._tensors for path in paths)

    def of(self, path: str) -> tuple[int, ...]:
        require(self.has(path), f"{self._source}: {self._name(path)} is missing.")
        return self._tensors[self._name(path)].shape

    def depth(self, stack: str) -> int:
        stem = re.escape(self._name(f"{stack}/block_0/mlp_norm/bias").partition(".0.")[0])
        matches = (re.match(rf"{stem}\.(\d+)\.", name) for name in self._tensors)
        return max((int(match[1]) + 1 for match in matches if match), default=0) if stem else 0


def _require_told(source: object, facts: Facts, names: list[str]) -> None:
    unknown = [name for name in names if facts.get(name) is None]
    flags = ", ".join(f"--{name.replace('_', '-')}" for name in unknown)
    require(
        not unknown,
        f"{source} is not a standard size and does not state its {', '.join(unknown)}. "
        f"Pass them to load(), or as {flags}.",
    )


def _complete(facts: Facts, shapes: _Shapes, naming: Naming, source: object) -> Facts:
    """Adds what the shapes and the standard sizes tell, and refuses to guess the rest."""
    width, depth = shapes.of("encoder/embed/kernel")[0], shapes.depth("encoder")
    known: Facts = {"num_heads": _HEADS.get((width, depth))}
    if not naming.is_video:
        side = math.isqrt(shapes.of("encoder/positions")[1] - 1)
        known |= {"num_frames": 1, "image_size": side * naming.cube[1]}
    elif known["num_heads"]:
        known |= {"num_frames": 16, "image_size": 224}
    needed = ["num_heads", "num_frames", "image_size"]
    if shapes.depth("decoder"):
        known["decoder_num_heads"] = _DECODER_HEADS.get(
            (width, shapes.of("decoder/embed/kernel")[0])
        )
        needed.append("decoder_num_heads")
    complete = known | {name: value for name, value in facts.items() if value is not None}
    _require_told(source, complete, needed)
    if naming.layout == "hf_video" and (width, complete["num_heads"]) == (384, 16):
        say(f"{source} states 16 heads, but VideoMAE's ViT-S was trained with 6: see num_heads.")
    if "mean" not in complete and naming.layout != "official":
        say(f"{source} does not state its pixel statistics. Using ImageNet's: see mean and std.")
    return complete


def _encoder(facts: Facts, shapes: _Shapes, naming: Naming, source: object) -> ViT:
    (tubelet, patch, channels), image = naming.cube, not naming.is_video
    hidden, width = shapes.of("encoder/block_0/mlp/up/kernel")
    statistics = {name: tuple(facts.get(name, getattr(ViT, name))) for name in ("mean", "std")}
    require(
        {len(values) for values in statistics.values()} == {channels},
        f"{source} has {channels} channel(s), and needs a mean and a std with as many values.",
    )
    encoder = ViT(
        width=shapes.of("encoder/embed/kernel")[0],
        depth=shapes.depth("encoder"),
        heads=facts["num_heads"],
        frames=facts["num_frames"],
        image_size=as_pair(facts["image_size"]),
        patch=patch,
        tubelet=tubelet,
        mlp_ratio=hidden / width,
        epsilon=facts.get("epsilon", 1e-6),
        mean=statistics["mean"],
        std=statistics["std"],
        final_norm=shapes.has("encoder/norm/scale", "encoder/norm/bias")
        or not (shapes.has("head/norm/scale") or facts.get("pool") == "mean"),
        class_token=image,
        learned_positions=image,
        key_bias=image,
    )
    encoder.check()
    return encoder


def _head(facts: Facts, shapes: _Shapes, encoder: ViT) -> Head:
    has_classes = shapes.has("head/classes/kernel", "head/classes/bias")
    classes = shapes.of("head/classes/kernel")[0] if has_classes else 0
    norm = shapes.has("head/norm/scale", "head/norm/bias")
    if encoder.class_token:
        pool = facts.get("pool", "mean" if norm else "class")
    else:
        pool = "first" if classes and not norm and encoder.final_norm else "mean"
    # A classifier with neither norm has lost one: asking for it makes the error name it.
    norm = norm or bool(classes and not encoder.final_norm)
    return Head(classes, pool, norm, facts.get("output_epsilon", encoder.epsilon) if norm else 1e-6)


def _videomae(facts: Facts, shapes: _Shapes, naming: Naming) -> dict[str, Any] | None:
    if not shapes.depth("decoder"):
        return None
    return {
        "decoder_width": shapes.of("decoder/embed/kernel")[0],
        "decoder_depth": shapes.depth("decoder"),
        "decoder_heads": facts["decoder_num_heads"],
        "image_mae_decoder": not naming.is_video,
        "output_epsilon": facts.get("output_epsilon"),
    } | {key: facts[key] for key in ("mask", "mask_ratio", "normalize_target") if key in facts}


def infer_model(tensors: Tensors, facts: Facts, source: object) -> Model:
    tensors, naming = _recognise(tensors, source)
    shapes = _Shapes(tensors, naming, source)
    facts = _complete(facts, shapes, naming, source)
    encoder = _encoder(facts, shapes, naming, source)
    head = _head(facts, shapes, encoder)
    labels = tuple(facts.get("labels", map(str, range(head.classes)))) if head.classes else ()
    require(len(labels) == head.classes, f"{source} has {head.classes} classes, not {len(labels)}.")
    framing = Framing(**{key: facts[key] for key in vars(Framing()) if key in facts})
    videomae = _videomae(facts, shapes, naming)
    architecture = Architecture(
        encoder, head, videomae, labels, facts.get("multi_label", False), framing
    )
    return Model(architecture, from_torch(tensors, architecture.parameter_shapes(), naming, source))
