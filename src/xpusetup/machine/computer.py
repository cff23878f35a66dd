"""This machine. Each part is observed when it is first needed, as some take a child process."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property

from xpusetup.machine.host import ROOT, find_adapters, observe_host
from xpusetup.machine.observe import observe_machine
from xpusetup.model.machine import Adapter, Host, Machine


class Computer:
    root = ROOT  # Of the file system that describes it.

    @cached_property
    def host(self) -> Host:
        return observe_host(self.root)

    @cached_property
    def adapters(self) -> tuple[Adapter, ...]:
        return find_adapters(self.host, self.root)

    @cached_property
    def machine(self) -> Machine:
        return observe_machine(self.host, self.adapters, self.root)

    @contextmanager
    def observed_meanwhile(self) -> Iterator[None]:
        """If that fails, the error comes up again where the machine is used."""
        with ThreadPoolExecutor() as background:
            background.submit(lambda: self.machine)
            yield
