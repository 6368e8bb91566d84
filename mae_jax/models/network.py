"""An encoder with a pooling head: what turns clips into features and class scores."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from mae_jax.models.compute import Compute
from mae_jax.models.transformer import layer_norm, linear
from mae_jax.models.vit import ViT

_nearly_zero = nn.initializers.normal(0.02 * 0.001)


class Head(nn.Module):
    """Runs in float32."""

    classes: int = 0
    pool: str = "mean"  # of the cubes' tokens; or "class" tokens; or the "first" token
    norm: bool = False  # after pooling
    epsilon: float = 1e-6

    @nn.compact
    def __call__(
        self, tokens: jax.Array, prefix: int, dropout: jax.Array | float = 1.0
    ) -> tuple[jax.Array, jax.Array | None]:
        """[B, prefix + N, D] -> features [B, D], and logits [B, classes] if there are classes."""
        span = {"mean": slice(prefix, None), "class": slice(prefix), "first": slice(1)}[self.pool]
        features = tokens[:, span].astype(jnp.float32).mean(axis=1)
        if self.norm:
            features = layer_norm("norm", self.epsilon, Compute())(features)
        if not self.classes:
            return features, None
        classify = linear("classes", self.classes, Compute(), kernel_init=_nearly_zero)
        return features, classify(features * dropout)


def usual_head(encoder: ViT, classes: int = 0) -> Head:
    """Pools class tokens or else all tokens, with one norm: the encoder's or its own."""
    by_class_token = encoder.class_token and encoder.final_norm
    return Head(classes, "class" if by_class_token else "mean", norm=not encoder.final_norm)


class Network(nn.Module):
    """Takes [B, T, H, W, C] pixels from 0 to 255."""

    encoder: ViT
    head: Head

    def features(self, video: jax.Array) -> jax.Array:
        return self.head(self.encoder(video), self.encoder.prefix)[0]

    def __call__(
        self, video: jax.Array, drop_path: jax.Array | None = None, dropout: jax.Array | float = 1.0
    ) -> jax.Array:
        """Logits, or features if there are no classes. Training passes the two kinds of noise."""
        tokens = self.encoder(video, scales=drop_path)
        features, logits = self.head(tokens, self.encoder.prefix, dropout)
        return features if logits is None else logits
