"""Process-wide settings. Imports nothing heavy, so that it can run before JAX and TensorFlow."""

import ctypes
import os
import platform
from pathlib import Path

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from glibc's malloc.h


def configure(*paths: object) -> None:
    """Quiets TensorFlow, and stops cloud libraries probing unless one of `paths` is a bucket."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # prints a banner; no input op uses it
    if not any("gs://" in str(path) for path in paths):
        os.environ.setdefault("NO_GCE_CHECK", "true")


def reuse_freed_memory() -> None:
    """Tells glibc to keep freed blocks of up to 32 MB.

    By default it returns them to the kernel, so each clip pays for fresh pages again, which costs
    half as much as decoding it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
        mallopt(_M_TOP_PAD, 64 << 20)


def cache_dir() -> Path:
    """Where compiled programs and datasets prepared on the fly are kept."""
    import platformdirs

    return Path(os.environ.get("MAE_JAX_CACHE") or platformdirs.user_cache_dir("mae_jax"))


def cache_compilations() -> None:
    """Turns on JAX's persistent cache, unless the user has already pointed it somewhere."""
    import jax

    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
