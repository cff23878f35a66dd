"""The packages of a PyTorch stack."""

from fnmatch import fnmatchcase

from xpusetup.stacks.frameworks.interface import Extension, Member

TORCH = "torch"
COMPANIONS = ("torchvision", "torchaudio")
IPEX = "intel-extension-for-pytorch"
ONECCL = "oneccl-bind-pt"

CORE = Member(
    name=TORCH, role="core", title=TORCH, alias="pytorch", index="pytorch", product="torch.toml"
)
EXTENSION = Extension(
    name=IPEX,
    title="IPEX",
    alias="ipex",
    index="intel",
    product="ipex.toml",
    sits_on=(TORCH,),
    mismatch="ipex-torch-mismatch",
    option="--ipex",
    drop_option="--drop-ipex",
    after_drop=(
        "In your code, remove `import intel_extension_for_pytorch` and each `ipex.optimize(...)`.",
        '`.to("xpu")` and `torch.xpu` stay as they are, and `torch.compile` does the optimising.',
    ),
    withdrawn_files=("intel_extension_for_pytorch*", "*cxx11*"),
    withdrawn_hint=(
        "Intel has withdrawn some IPEX files. Unless your application imports IPEX, plain torch "
        "replaces it: leave out `--ipex`, or run `xpusetup repair --drop-ipex`."
    ),
)
TRITON = Member(
    name="*triton-xpu",
    role="compiler",
    title="XPU triton",
    folder="triton",
    index="pytorch",
    rivals={"triton": ("linux", "windows"), "triton-windows": ("windows",)},
)
OTHERS = (
    Member(
        name="torchvision",
        role="companion",
        index="pytorch",
        installed="by default",
        mismatch="companion-mismatch",
    ),
    Member(
        name="torchaudio",
        role="companion",
        index="pytorch",
        installed="on request",
        mismatch="companion-mismatch",
    ),
    TRITON,
    Member(name=ONECCL, role="helper", index="intel", installed="on request"),
    Member(name="ipex-llm", role="library", product="ipex-llm.toml", sits_on=(TORCH, IPEX)),
)


PRODUCTS = [member.name for member in (CORE, EXTENSION, *OTHERS) if member.product]


def is_xpu_triton(name: str) -> bool:
    return fnmatchcase(name, TRITON.name)
