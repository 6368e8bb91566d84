"""The PyTorch side: transformers' VideoMAE with SDPA, fused AdamW and, if asked, compiled."""

import torch
import transformers

from benchmarks.timing import CLASSES, Result, peak_host_bytes, time_repeats
from mae_jax.models.sizes import SIZES

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Peer:
    """Takes uint8 [B, T, C, H, W] clips."""

    def __init__(self, task: str, size: str, precision: str, compiled: bool) -> None:
        named = SIZES[size]
        config = transformers.VideoMAEConfig(
            hidden_size=named.width,
            num_hidden_layers=named.depth,
            num_attention_heads=named.heads,
            intermediate_size=4 * named.width,
            decoder_hidden_size=named.decoder_width,
            decoder_num_hidden_layers=named.decoder_depth,
            decoder_num_attention_heads=named.decoder_heads,
            decoder_intermediate_size=4 * named.decoder_width,
            use_mean_pooling=task != "pretrain",
            num_labels=CLASSES,
        )
        config._attn_implementation = "sdpa"
        kind = "ForPreTraining" if task == "pretrain" else "ForVideoClassification"
        model = getattr(transformers, f"VideoMAE{kind}")(config).to(DEVICE).train(task != "forward")
        # These are plain attributes, which would otherwise be copied to the GPU at every step.
        for owner in model.modules():
            if hasattr(owner, "position_embeddings"):
                owner.position_embeddings = owner.position_embeddings.to(DEVICE)
        torch.backends.cudnn.benchmark = True
        self.optimizer = torch.optim.AdamW(model.parameters(), 1e-4, (0.9, 0.95), fused=True)
        self.model, self.mixed = model, precision == "bfloat16"
        self.mean = torch.tensor([0.485, 0.456, 0.406], device=DEVICE)[:, None, None]
        self.std = torch.tensor([0.229, 0.224, 0.225], device=DEVICE)[:, None, None]
        self.forward = torch.compile(self._forward) if compiled else self._forward

    def _forward(self, video: torch.Tensor, hidden: torch.Tensor | None = None) -> torch.Tensor:
        """The loss under a mask, or else the logits."""
        with torch.autocast(DEVICE, torch.bfloat16, enabled=self.mixed):
            pixels = (video / 255 - self.mean) / self.std
            return self.model(pixels).logits if hidden is None else self.model(pixels, hidden).loss

    def _update(self, loss: torch.Tensor) -> None:
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def pretrain(self, video: torch.Tensor) -> None:
        """Under a fresh 90% tube mask."""
        cells = 14 * 14
        hidden = torch.rand(len(video), cells, device=DEVICE).argsort() < int(0.9 * cells)
        self._update(self.forward(video, hidden.repeat(1, 8)))

    def finetune(self, video: torch.Tensor) -> None:
        """With Mixup. The other augmentations belong to the peer's loader; it has no drop path."""
        labels = torch.arange(len(video), device=DEVICE)
        targets = torch.nn.functional.one_hot(labels, CLASSES).float()
        logits = self.forward(torch.lerp(video.float(), video.flip(0).float(), 0.3))
        self._update(
            torch.nn.functional.cross_entropy(
                logits, torch.lerp(targets, targets.flip(0), 0.3), label_smoothing=0.1
            )
        )

    @torch.inference_mode()
    def scores(self, video: torch.Tensor) -> torch.Tensor:
        return self.forward(video).float().softmax(-1)


def step(
    task: str, size: str, batch: int, precision: str, calls: int, repeats: int, compiled: bool
) -> Result:
    """From uint8 clips on the device to updated weights or, for "forward", to class scores."""
    work = getattr(Peer(task, size, precision, compiled), "scores" if task == "forward" else task)
    video = torch.randint(0, 256, (batch, 16, 3, 224, 224), dtype=torch.uint8, device=DEVICE)
    wait = getattr(torch, DEVICE).synchronize
    result = time_repeats(lambda: work(video), wait, batch, calls, repeats)
    return result | {
        "peak_bytes": torch.cuda.max_memory_allocated() if DEVICE == "cuda" else peak_host_bytes(),
        "versions": {"torch": torch.__version__, "transformers": transformers.__version__},
    }
