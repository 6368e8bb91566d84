#!/usr/bin/env bash
# Checks the model, step and loop on this machine's GPU, then times them beside PyTorch.
# Needs JAX with CUDA, PyTorch, transformers and pytest; not TensorFlow. A skipped test fails.
# MAE_JAX_REFERENCE names the folder of reference outputs. Arguments go to the benchmark.
set -euo pipefail
cd "$(dirname "$0")/.."
JAX_PLATFORMS=cuda,cpu XLA_PYTHON_CLIENT_PREALLOCATE=false python -m pytest tests/compute --no-skips -q ${PYTEST_WORKERS:+-n "$PYTEST_WORKERS"}
python -m benchmarks step_gpu finetune_gpu forward_gpu "$@"
