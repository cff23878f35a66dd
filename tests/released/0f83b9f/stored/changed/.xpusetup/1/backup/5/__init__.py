from .version import __version__


class xpu:
    device_count = staticmethod(lambda: 1)
    is_available = staticmethod(lambda: True)
    get_device_name = staticmethod(lambda index=0: "Stand-in device")


class Tensor:
    def to(self, device):
        return self

    def __matmul__(self, other):
        return self

    def tolist(self):
        return [[1.0]]


def rand(*shape):
    return Tensor()
