"""The ways of insisting, each with its portable spelling."""

from xpusetup.model.text import Command
from xpusetup.stacks.frameworks.interface import Habit

_CHOOSE = Command(
    'device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")'
)

MOVE = Habit(
    effect="moves data with `.cuda()` fails on an Intel GPU",
    portable=("Write `.to(device)`, with:", _CHOOSE),
)
DEVICE = Habit(
    effect='names the device "cuda" fails on an Intel GPU',
    portable=("Give `device` in its place, with:", _CHOOSE),
)
FALLBACK = Habit(
    effect="looks only for CUDA falls back to the CPU without a word",
    portable=("Choose the device in this way, and move data with `.to(device)`:", _CHOOSE),
)
REFUSAL = Habit(
    effect="stops without CUDA refuses an Intel GPU",
    portable=("Ask `torch.accelerator.is_available()`.",),
)
CALL = Habit(
    effect="calls into `torch.cuda` fails on an Intel GPU",
    portable=(
        "Call the same function of `torch.get_device_module(device)`. "
        "For a tensor type, write `torch.tensor(..., dtype=..., device=device)`.",
    ),
)
MIXED_PRECISION = Habit(
    effect="sets mixed precision for CUDA has no effect on an Intel GPU",
    portable=("Write `torch.autocast(device.type)` and `torch.amp.GradScaler(device.type)`.",),
)
BACK_END = Habit(
    effect="asks for the `nccl` back end fails on an Intel GPU",
    portable=(
        "Write `torch.distributed.get_default_backend_for_device(device)`, which gives `xccl` there.",
    ),
)
