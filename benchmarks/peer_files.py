"""The PyTorch side of the comparisons that start from video files: torchcodec and transformers.

The model is built, and compiled, before the timing starts.
"""

import random
from collections.abc import Iterator
from pathlib import Path

import torch
from torchcodec.decoders import VideoDecoder
from torchvision.transforms import v2

from benchmarks.footage import FRAMES, footage
from benchmarks.peer import DEVICE, Peer
from benchmarks.timing import Result, time_repeats

_AUGMENT = v2.Compose(
    [
        v2.RandomResizedCrop(224, antialias=False),
        v2.RandomHorizontalFlip(),
        v2.RandAugment(2, 7, 11),  # the recipe draws 4, of which half fire
        v2.RandomErasing(0.25, value="random"),
    ]
)
_RESIZE = v2.Resize(224, antialias=False)


def _clip(decoder: VideoDecoder, start: int) -> torch.Tensor:
    return decoder.get_frames_in_range(start, start + 61, 4).data


class _Training(torch.utils.data.IterableDataset):
    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths

    def __iter__(self) -> Iterator[torch.Tensor]:
        while True:
            decoder = VideoDecoder(random.choice(self.paths), seek_mode="approximate")
            yield _AUGMENT(_clip(decoder, random.randrange(FRAMES - 64)))


def finetune(batch: int, repeats: int, compiled: bool) -> Result:
    with footage(2 * batch) as paths:
        peer = Peer("finetune", "small", "float32", compiled)
        batches = iter(torch.utils.data.DataLoader(_Training(paths), batch, num_workers=1))
        wait = getattr(torch, DEVICE).synchronize
        return time_repeats(
            lambda: peer.finetune(next(batches).to(DEVICE)), wait, batch, 1, repeats
        )


def _score(
    videos: int, starts: range, crops: tuple[int, ...], repeats: int, compiled: bool
) -> Result:
    with footage(videos) as paths:
        peer = Peer("forward", "small", "float32", compiled)

        def work() -> None:
            for path in paths:
                decoder = VideoDecoder(path, seek_mode="approximate")
                for start in starts:
                    clip = _RESIZE(_clip(decoder, start))
                    peer.scores(
                        torch.stack([clip[..., x : x + 224] for x in crops]).to(DEVICE)
                    ).cpu()

        return time_repeats(work, lambda: None, videos * len(starts) * len(crops), 1, repeats)


def evaluate(videos: int, repeats: int, compiled: bool) -> Result:
    return _score(videos, range(0, FRAMES - 60, 59), (0, 86, 173), repeats, compiled)


def embed(videos: int, repeats: int, compiled: bool) -> Result:
    return _score(videos, range(0, FRAMES - 60, 64), (86,), repeats, compiled)
