"""Runs inside the inspected Python, from 3.8 on: multiplies on the GPU and on the CPU."""

from __future__ import annotations

import faulthandler
import importlib
import json
import os
import sys
from typing import Any

SIZE, TOLERANCE = 64, 0.01


def answer(**values: object) -> None:
    print("\n@xpusetup " + json.dumps(values), flush=True)


def load(name: str) -> Any:
    answer(step=f"import {name}")
    return importlib.import_module(name)


def with_torch(extensions: list[str]) -> tuple[Any, Any] | None:
    torch = load("torch")
    for name in extensions:
        load(name)
    answer(step="listing the devices", imported=True)
    count = torch.xpu.device_count() if hasattr(torch, "xpu") else 0
    answer(devices=[torch.xpu.get_device_name(n) for n in range(count)])
    if not count:
        return None
    answer(step="a matrix product on the GPU")
    a, b = torch.rand(SIZE, SIZE), torch.rand(SIZE, SIZE)
    return (a.to("xpu") @ b.to("xpu")).to("cpu").tolist(), (a @ b).tolist()


def with_tensorflow(extensions: list[str]) -> tuple[Any, Any] | None:
    """TensorFlow loads its extension by itself."""
    tf = load("tensorflow")
    answer(step="listing the devices", imported=True)
    devices = [device.name for device in tf.config.list_physical_devices("XPU")]
    answer(devices=devices)
    if not devices:
        return None
    answer(step="a matrix product on the GPU")
    tf.config.set_soft_device_placement(False)
    with tf.device("/CPU:0"):
        a, b = tf.random.uniform((SIZE, SIZE)), tf.random.uniform((SIZE, SIZE))
        expected = tf.matmul(a, b).numpy().tolist()
    with tf.device("/XPU:0"):
        return tf.matmul(a, b).numpy().tolist(), expected


def with_jax(extensions: list[str]) -> tuple[Any, Any] | None:
    """JAX loads its plug-in by itself, and falls back to the CPU if that fails."""
    jax, numpy = load("jax"), load("numpy")
    answer(step="listing the devices", imported=True)
    devices = [device for device in jax.devices() if device.platform != "cpu"]
    answer(devices=[device.device_kind for device in devices])
    if not devices:
        return None
    answer(step="a matrix product on the GPU")
    a, b = numpy.random.rand(2, SIZE, SIZE).astype("float32")
    product = jax.device_put(a, devices[0]) @ jax.device_put(b, devices[0])
    return product.tolist(), (a @ b).tolist()


def main(framework: str, *extensions: str) -> None:
    faulthandler.enable()
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    multiply = {"torch": with_torch, "tensorflow": with_tensorflow, "jax": with_jax}[framework]
    products = multiply(list(extensions))
    if products is None:
        return answer(outcome="no-device")
    pairs = [pair for rows in zip(*products) for pair in zip(*rows)]
    close = all(abs(got - expected) <= TOLERANCE * abs(expected) for got, expected in pairs)
    return answer(outcome="passed" if close else "wrong-result")


if __name__ == "__main__":
    main(*sys.argv[1:])
