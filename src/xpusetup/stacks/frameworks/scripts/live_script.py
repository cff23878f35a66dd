"""Runs inside the inspected Python, from 3.8 on: computes on the GPU and on the CPU, and compares."""

from __future__ import annotations

import faulthandler
import importlib
import os
import sys
import traceback
from typing import Any, Callable, NamedTuple

SIZE, TOLERANCE = 64, 0.01
GPU, CPU = "xpu", "cpu"


class Step(NamedTuple):
    name: str
    layer: str  # The part of the stack that it is the first to need.
    compute: Callable[[str], Any]  # On the GPU or the CPU. It gives an array.


def answer(**values: object) -> None:
    print("\n@xpusetup " + ascii(values), flush=True)


def load(name: str) -> Any:
    answer(step=f"import {name}")
    return importlib.import_module(name)


def with_torch(words: list[str]) -> list[Step]:
    """The words are the extensions to import, and `--compile`."""
    torch = load("torch")
    for name in words:
        if name != "--compile":
            load(name)
    answer(step="listing the devices", imported=True)
    count = torch.xpu.device_count() if hasattr(torch, "xpu") else 0
    answer(devices=[str(torch.xpu.get_device_name(n)) for n in range(count)])
    if not count:
        return []
    a, b = torch.rand(SIZE, SIZE), torch.rand(SIZE, SIZE)

    def arithmetic(x: Any, y: Any) -> Any:
        return torch.sin(x) * y + x

    def kernel(device: str) -> Any:
        return arithmetic(a.to(device), b.to(device))

    def product(device: str) -> Any:
        return a.to(device) @ b.to(device)

    def transform(device: str) -> Any:
        return torch.view_as_real(torch.fft.rfft(a.to(device) - 0.5))

    def backward(device: str) -> Any:
        image = a.reshape(1, 4, 32, 32).to(device)
        weights = (b[:4, :36] - 0.5).reshape(4, 4, 3, 3).to(device).requires_grad_()
        torch.nn.functional.conv2d(image, weights).tanh().square().sum().backward()
        return weights.grad

    def halved(tensor: Any, device: str) -> Any:
        """An older torch cannot compute in half precision on the CPU."""
        return tensor.half().to(device) if device == GPU else tensor.half().float()

    def half_product(device: str) -> Any:
        return halved(a, device) @ halved(b, device)

    def attention(device: str) -> Any:
        query, key = (halved(each.reshape(1, 2, 32, SIZE) * 4 - 2, device) for each in (a, b))
        return torch.nn.functional.scaled_dot_product_attention(query, key, key)

    def compiled(device: str) -> Any:
        function = torch.compile(arithmetic) if device == GPU else arithmetic
        return function(a.to(device), b.to(device))

    steps = [
        Step("a plain kernel", "SYCL", kernel),
        Step("a matrix product", "oneDNN", product),
        Step("an FFT", "oneMKL", transform),
        Step("a backward pass", "autograd and oneDNN", backward),
        Step("half precision", "oneDNN", half_product),
        Step("attention", "the attention kernels", attention),
    ]
    return [*steps, Step("torch.compile", "Triton", compiled)] if "--compile" in words else steps


def with_tensorflow(words: list[str]) -> list[Step]:
    """TensorFlow loads its extension by itself."""
    tf = load("tensorflow")
    answer(step="listing the devices", imported=True)
    devices = [device.name for device in tf.config.list_physical_devices("XPU")]
    answer(devices=devices)
    if not devices:
        return []
    tf.config.set_soft_device_placement(False)
    with tf.device("/CPU:0"):
        a, b = tf.random.uniform((SIZE, SIZE)), tf.random.uniform((SIZE, SIZE))

    def product(device: str) -> Any:
        with tf.device(f"/{device.upper()}:0"):
            return tf.matmul(a, b).numpy()

    return [Step("a matrix product", "Intel's extension", product)]


def with_jax(words: list[str]) -> list[Step]:
    """JAX loads its plug-in by itself, and falls back to the CPU if that fails."""
    jax, numpy = load("jax"), load("numpy")
    answer(step="listing the devices", imported=True)
    devices = [device for device in jax.devices() if device.platform != "cpu"]
    answer(devices=[device.device_kind for device in devices])
    if not devices:
        return []
    a, b = numpy.random.rand(2, SIZE, SIZE).astype("float32")

    def product(device: str) -> Any:
        if device == CPU:
            return a @ b
        return jax.device_put(a, devices[0]) @ jax.device_put(b, devices[0])

    return [Step("a matrix product", "the plug-in", product)]


def flat(values: Any) -> list[float]:
    if not isinstance(values, list):
        return [values]
    return [value for part in values for value in flat(part)]


def result_of(step: Step) -> dict[str, str]:
    answer(step=f"{step.name} on the CPU", layer="")
    try:
        expected = flat(step.compute(CPU).tolist())
    except AttributeError:  # This release does not have the function.
        return {"outcome": "skipped"}
    answer(step=f"{step.name} on the GPU", layer=step.layer)
    try:
        got = flat(step.compute(GPU).tolist())
    except Exception as error:
        traceback.print_exc()
        said = str(error).strip().partition("\n")[0]
        return {"outcome": "failed", "error": f"{type(error).__name__}: {said}"}
    limit = TOLERANCE * max(map(abs, expected))
    close = len(got) == len(expected) and all(abs(x - y) <= limit for x, y in zip(got, expected))
    return {"outcome": "passed" if close else "wrong-result"}


def main(framework: str, *words: str) -> None:
    faulthandler.enable()
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != here]
    prepare = {"torch": with_torch, "tensorflow": with_tensorflow, "jax": with_jax}[framework]
    steps, results = prepare(list(words)), []
    for step in steps:
        results.append({"name": step.name, "layer": step.layer, **result_of(step)})
        answer(results=results)
    answer(outcome="finished" if steps else "no-device")


if __name__ == "__main__":
    main(*sys.argv[1:])
