"""How much arithmetic a method needs, and how much a device can do."""

import dataclasses
import math
import time

import jax
import jax.extend.core
import jax.numpy as jnp

from mae_jax.core.mesh import make_mesh
from mae_jax.core.specs import InputSpec
from mae_jax.methods.base import Clock, Variables
from mae_jax.models.compute import Compute
from mae_jax.training.step import Step, row_keys
from mae_jax.training.trainer import abstract_batch

# Dense bfloat16 TFLOP/s of one JAX device, by the start of its `device_kind`. First match wins.
_PEAK_TFLOPS = {
    "NVIDIA A100": 312,
    "NVIDIA H100 PCIe": 756,
    "NVIDIA H100 80GB": 989,
    "NVIDIA H200": 989,
    "TPU v4": 275,
    "TPU v5 lite": 197,
    "TPU v5e": 197,
    "TPU v5": 459,
    "TPU v6": 918,
    "TPU7x": 1155,
}


def _matmul_flops(jaxpr: jax.extend.core.Jaxpr) -> int:
    total = 0
    for equation in jaxpr.eqns:
        if equation.primitive.name == "dot_general":
            (contracted, _), _ = equation.params["dimension_numbers"]
            left, out = equation.invars[0].aval, equation.outvars[0].aval
            total += 2 * out.size * math.prod(left.shape[axis] for axis in contracted)  # type: ignore[attr-defined]
        inner = sum(map(_matmul_flops, jax.extend.core.jaxprs_in_params(equation.params)))
        total += inner * (equation.params["length"] if equation.primitive.name == "scan" else 1)
    return total


def flops_per_clip(step: Step, spec: InputSpec, variables: Variables) -> float:
    """Matrix products in the forward and backward passes, counted from their trace.

    The plain form is traced, so work that a kernel or remat repeats does not count.
    """
    encoder = step.method.encoder.clone(compute=Compute())
    plain = dataclasses.replace(step, method=dataclasses.replace(step.method, encoder=encoder))
    rows = 2 * max(jax.sharding.get_abstract_mesh().size, 1)

    def gradient(variables: Variables, batch: dict[str, jax.Array]) -> object:
        keys = row_keys(jax.random.key(0), jnp.arange(rows))
        prepared = plain.method.prepare(keys, batch)
        return plain.gradient(variables, prepared, Clock(jnp.int32(0), step.total_steps))

    traced = jax.make_jaxpr(gradient)(variables, abstract_batch(step.method, spec, rows))
    return _matmul_flops(traced.jaxpr) / rows


def peak_flops(mesh: jax.sharding.Mesh) -> float:
    """The maker's figure for known accelerators; otherwise the best rate of a matrix product."""
    device = mesh.local_devices[0]
    for kind, tflops in _PEAK_TFLOPS.items():
        if device.device_kind.startswith(kind):
            return tflops * 1e12 * mesh.size
    on_cpu = device.platform == "cpu"  # where one product uses every core of the host
    side, dtype = (1536, jnp.float32) if on_cpu else (8192, jnp.bfloat16)
    seconds = []
    with jax.set_mesh(make_mesh(devices=[device])):
        matrix = jnp.ones((side, side), dtype)
        for _ in range(5):
            start = time.perf_counter()
            (matrix @ matrix).block_until_ready()
            seconds.append(time.perf_counter() - start)
    return 2 * side**3 / min(seconds) * (jax.process_count() if on_cpu else mesh.size)
