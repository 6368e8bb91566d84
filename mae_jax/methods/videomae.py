"""VideoMAE (Tong et al., arXiv:2203.12602): predict the pixels of hidden space-time cubes."""

import dataclasses
from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import optax

from mae_jax.core.errors import require, require_choice, require_positive
from mae_jax.core.specs import Batch, InputSpec, Tree
from mae_jax.methods.base import Clock, Method, Outcome, Predictor, Variables
from mae_jax.models.decoder import Decoder
from mae_jax.ops.masking import MASKS, Mask, count_hidden, draw_mask
from mae_jax.ops.patches import from_cubes, put_tokens, take_tokens, to_cubes

CRITERIA: dict[str, Callable[..., jax.Array]] = {
    "mse": jnp.square,
    "l1": jnp.abs,
    "smooth_l1": optax.huber_loss,
}
TARGETS = ("clip", "center_frame", "double_frames")
_GREY = 127


@dataclasses.dataclass(frozen=True, kw_only=True)
class VideoMAE(Method):
    decoder_width: int
    decoder_depth: int
    decoder_heads: int
    mask: str = "tube"
    mask_ratio: float = 0.9
    criterion: str = "mse"
    target: str = "clip"
    normalize_target: bool = True
    # Set by loaded weights:
    image_mae_decoder: bool = False
    output_epsilon: float | None = None  # of the decoder's last norm, if not the encoder's

    def __post_init__(self) -> None:
        require_choice("method.mask", self.mask, MASKS)
        require_choice("method.criterion", self.criterion, CRITERIA)
        require_choice("method.target", self.target, TARGETS)
        width, heads = self.decoder_width, self.decoder_heads
        require_positive("method.decoder_", width=width, depth=self.decoder_depth, heads=heads)
        require(
            width % heads == 0,
            f"method.decoder_heads={heads} must divide method.decoder_width={width}.",
        )
        require(
            0 < self.mask_ratio < 1, f"method.mask_ratio={self.mask_ratio} must lie within (0, 1)."
        )
        hidden, units = count_hidden(self.mask, self.encoder.grid, self.mask_ratio)
        require(
            hidden > 0,
            f"method.mask_ratio={self.mask_ratio} hides none of the {units} parts that a "
            f"{self.mask} mask chooses from. Raise it, or use larger clips.",
        )

    @property
    def _target_tubelet(self) -> int:
        """Frames that each token predicts."""
        tubelet = self.encoder.tubelet
        return {"clip": tubelet, "center_frame": 1, "double_frames": 2 * tubelet}[self.target]

    @property
    def decoder(self) -> Decoder:
        encoder = self.encoder
        return Decoder(
            width=self.decoder_width,
            depth=self.decoder_depth,
            style=encoder.style._replace(
                heads=self.decoder_heads, key_bias=self.image_mae_decoder, init_std=None
            ),
            grid=encoder.grid,
            outputs=self._target_tubelet * encoder.patch**2 * encoder.channels,
            output_epsilon=self.output_epsilon or encoder.epsilon,
            table_grid=encoder.table_grid,
            like_image_mae=self.image_mae_decoder,
        )

    def inputs(self, stride: int) -> InputSpec:
        spec = super().inputs(stride)
        if self.target != "double_frames":
            return spec
        require(
            stride % 2 == 0,
            f"method.target=double_frames predicts the frames between the encoder's, "
            f"so data.stride must be even, not {stride}.",
        )
        return dataclasses.replace(spec, frames=2 * spec.frames, stride=stride // 2)

    def prepare(self, keys: jax.Array, batch: Batch) -> Batch:
        draw = jax.vmap(lambda key: draw_mask(key, self.mask, self.encoder.grid, self.mask_ratio))
        return {**batch, "mask": draw(keys)}

    def init(self, key: jax.Array, batch: Batch) -> Variables:
        encoder_key, decoder_key = jax.random.split(key)
        mask = batch["mask"]
        encoded, encoder = self.encoder.init_with_output(
            encoder_key, self._seen(batch["video"]), mask.visible
        )
        decoder = self.decoder.init(decoder_key, encoded, mask)
        return Variables({"encoder": encoder["params"], "decoder": decoder["params"]})

    def predict(self, params: Tree, video: jax.Array, mask: Mask) -> jax.Array:
        """float32 [B, hidden, values]: the decoder's guess at each hidden cube."""
        encoded = self.encoder.apply({"params": params["encoder"]}, self._seen(video), mask.visible)
        guesses = self.decoder.apply({"params": params["decoder"]}, encoded, mask)
        return jnp.asarray(guesses, jnp.float32)

    def targets(self, video: jax.Array, mask: Mask) -> jax.Array:
        """float32 [B, hidden, values]: what `predict` should give."""
        pixels = take_tokens(self._target_cubes(video), mask.hidden).astype(jnp.float32)
        offset, scale = self._target_statistics(pixels)
        return (pixels - offset) / scale

    def loss(self, variables: Variables, batch: Batch, clock: Clock) -> Outcome:
        clips = self._clip_losses(variables.params, batch)
        weight = clips["weight"].sum()
        return Outcome((clips["loss"] * clips["weight"]).sum() / jnp.maximum(weight, 1), weight)

    def predictors(self) -> Mapping[str, Predictor]:
        return {
            "losses": lambda v, keys, batch: self._clip_losses(v.params, self.prepare(keys, batch)),
            "reconstruct": lambda v, keys, batch: self._paint(v.params, self.prepare(keys, batch)),
        }

    def _seen(self, video: jax.Array) -> jax.Array:
        return video[:, ::2] if self.target == "double_frames" else video

    @property
    def _center_slice(self) -> int:
        return self.encoder.frames // 2 // self.encoder.tubelet

    def _target_cubes(self, video: jax.Array) -> jax.Array:
        """uint8 [B, N, values]."""
        if self.target == "center_frame":  # that frame's place in its cube, in every time slice
            tubelet = self.encoder.tubelet
            video = video[:, self.encoder.frames // 2 % tubelet :: tubelet]
        return to_cubes(video, self._target_tubelet, self.encoder.patch)

    def _target_statistics(self, pixels: jax.Array) -> tuple[jax.Array | float, jax.Array | float]:
        """The offset and scale that take [B, K, values] pixels, from 0 to 255, to targets."""
        if not self.normalize_target:
            if not self.image_mae_decoder:
                return 0.0, 255.0
            # Image MAE's raw target is the model's input, which the data's statistics have scaled.
            mean, std = (
                255 * jnp.resize(jnp.array(stat), pixels.shape[-1:])
                for stat in (self.encoder.mean, self.encoder.std)
            )
            return mean, std
        # On this scale the sums are exact, so a flat cube gives zeros and not amplified rounding.
        by_channel = pixels.reshape(*pixels.shape[:2], -1, self.encoder.channels)
        mean = by_channel.mean(axis=2, keepdims=True)
        spread = by_channel.std(axis=2, ddof=1, keepdims=True) + 255e-6
        return (
            jnp.broadcast_to(mean, by_channel.shape).reshape(pixels.shape),
            jnp.broadcast_to(spread, by_channel.shape).reshape(pixels.shape),
        )

    def _clip_losses(self, params: Tree, batch: Batch) -> Batch:
        """Each clip's mean loss, that of predicting zeros, and the number of tokens scored."""
        video, mask = batch["video"], batch["mask"]
        targets = self.targets(video, mask)
        scored = jnp.ones(mask.hidden.shape, bool)
        if self.target == "center_frame":
            _, rows, columns = self.encoder.grid
            scored = mask.hidden // (rows * columns) == self._center_slice
        weight = scored.sum(axis=1).astype(jnp.float32)

        def mean(errors: jax.Array) -> jax.Array:
            per_token = CRITERIA[self.criterion](errors).mean(axis=-1)
            return (per_token * scored).sum(axis=1) / jnp.maximum(weight, 1)

        errors = self.predict(params, video, mask) - targets
        return {"loss": mean(errors), "zero_loss": mean(targets), "weight": weight}

    def _paint(self, params: Tree, batch: Batch) -> Batch:
        """uint8 clips to look at. Normalised guesses borrow the true cube's mean and spread."""
        video, mask = batch["video"], batch["mask"]
        cubes = self._target_cubes(video)
        offset, scale = self._target_statistics(take_tokens(cubes, mask.hidden).astype(jnp.float32))
        guesses = jnp.clip(jnp.round(self.predict(params, video, mask) * scale + offset), 0, 255)
        views = {
            "original": cubes,
            "masked": put_tokens(cubes, mask.hidden, jnp.asarray(_GREY)),
            "reconstructed": put_tokens(cubes, mask.hidden, guesses),
        }
        shown = slice(None)
        if self.target == "center_frame":
            shown = slice(self._center_slice, self._center_slice + 1)
        grid, patch = self.encoder.grid, self.encoder.patch
        return {
            name: from_cubes(view, grid, self._target_tubelet, patch)[:, shown]
            for name, view in views.items()
        }
