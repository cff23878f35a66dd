"""What `doctor --code` says of a piece of source."""

import json
from pathlib import Path

import pytest

from support.machines import write
from xpusetup.doctor.code import TELLTALE, Reading, code_findings, sources_in
from xpusetup.stacks.frameworks.interface import Source
from xpusetup.stacks.frameworks.pytorch.code import habits

CHOICE = 'device = "cuda" if torch.cuda.is_available() else "cpu"'


def reports(code):
    problems = []
    findings = list(code_findings([Source(file="a.py", text=code)], problems))
    assert problems == []
    return [
        (each.summary, int(place.split(":")[1])) for each in findings for place in each.evidence
    ]


@pytest.mark.parametrize(
    ("code", "habit", "line"),
    [
        ("model.cuda()", habits.MOVE, 1),
        ("x = (\n  Net()\n  .half()\n  .cuda(0)\n)", habits.MOVE, 4),
        ("if args.use_cuda:\n  model.cuda()", habits.MOVE, 2),
        ("def f(x):\n  if on_xpu(x):\n    sync()\n  return x.cuda()", habits.MOVE, 4),
        ('torch.zeros(1, device="cuda")', habits.DEVICE, 1),
        ("x.to('cuda:1')", habits.DEVICE, 1),
        ('where = f"cuda:{rank}"', habits.DEVICE, 1),
        ('x.to("cuda:%d" % rank)', habits.DEVICE, 1),
        ('self.device = torch.device("cuda")', habits.DEVICE, 1),
        ('def f(a, device="cuda", *, b=1): ...', habits.DEVICE, 1),
        ('torch.load(path, map_location="cuda")', habits.DEVICE, 1),
        ('parser.add_argument("--device", default="cuda", choices=["cuda"])', habits.DEVICE, 1),
        ('settings = {"device": "cuda"}', habits.DEVICE, 1),
        ('os.environ.get("DEVICE", "cuda")', habits.DEVICE, 1),
        ('"""Runs on xpu."""\n# xpu too\ndevice = "cuda"', habits.DEVICE, 3),
        (CHOICE, habits.FALLBACK, 1),
        (f"{CHOICE}\nif torch.xpu.is_available():\n  torch.xpu.manual_seed(0)", habits.FALLBACK, 1),
        ('def f():\n  if torch.cuda.is_available():\n    return "cuda"', habits.FALLBACK, 3),
        ('d = torch.cuda.is_available() and "cuda" or "cpu"', habits.FALLBACK, 1),
        ("init_process_group(dist.Backend.NCCL)", habits.BACK_END, 1),
        (
            'd = "cpu" if not torch.cuda.is_available() else torch.device("cuda")',
            habits.FALLBACK,
            1,
        ),
        ("if torch.cuda.is_available():\n  model.cuda()", habits.FALLBACK, 2),
        ("use_cuda = torch.cuda.is_available()\nif use_cuda:\n  x.cuda()", habits.FALLBACK, 3),
        (f"def other():\n  return torch.xpu\ndef f():\n  {CHOICE}", habits.FALLBACK, 4),
        ('with torch.autocast("cuda"): ...', habits.MIXED_PRECISION, 1),
        ('@torch.autocast(device_type="cuda")\ndef f(): ...', habits.MIXED_PRECISION, 1),
        ("scaler = torch.cuda.amp.GradScaler()", habits.MIXED_PRECISION, 1),
        ("from torch.cuda.amp import autocast", habits.MIXED_PRECISION, 1),
        ('dist.init_process_group("nccl")', habits.BACK_END, 1),
        ('Trainer(process_group_backend="NCCL")', habits.BACK_END, 1),
        ("torch.cuda.synchronize()", habits.CALL, 1),
        ("Tensor = torch.cuda.FloatTensor", habits.CALL, 1),
        ("assert torch.cuda.is_available()", habits.REFUSAL, 1),
        ("if not torch.cuda.is_available():\n  sys.exit(1)", habits.REFUSAL, 1),
    ],
)
def test_it_reports(code, habit, line):
    assert reports(code) == [(f"Code that {habit.effect}: 1 place", line)]


@pytest.mark.parametrize(
    "code",
    [
        "# model.cuda()",
        'x = 1  # device="cuda"',
        '"""Call model.cuda() with device="cuda"."""',
        'print("cuda")\nlog.info("no cuda here")',
        "torch.cuda.empty_cache()\ntorch.cuda.manual_seed_all(0)",
        'if device.type == "cuda":\n  torch.cuda.synchronize()\n  x.cuda()',
        'same = device == torch.device("cuda")',
        "if has_cuda:\n  x.cuda()\nif has_intel:\n  x.xpu()",
        "y = y.cuda() if x.is_cuda else y",
        "def f(x):\n  if not x.is_cuda:\n    return\n  torch.cuda.synchronize()",
        "if torch.cuda.is_available():\n  torch.cuda.synchronize()",
        "try:\n  torch.cuda.init()\nexcept Exception:\n  pass",
        'device = "cuda" if torch.cuda.is_available() else "xpu" if torch.xpu.is_available() else "cpu"',
        'if torch.xpu.is_available():\n  device = "xpu"\nelse:\n  device = "cuda"',
        'if torch.cuda.is_available():\n  x.cuda()\nelif hasattr(torch, "xpu"):\n  x.xpu()',
        f'{CHOICE}\nif torch.xpu.is_available():\n  device = "xpu"',
        "def f():\n  if is_xpu():\n    return 1\n  return torch.cuda.mem_get_info()",
        'backend = "xccl" if torch.xpu.is_available() else "nccl"',
        'match kind:\n  case "cuda":\n    x.cuda()',
    ],
)
def test_it_keeps_quiet_about(code):
    assert reports(code) == []


def scan(folder="."):
    reading = Reading()
    findings = list(code_findings(sources_in(Path(folder), TELLTALE, reading), reading.problems))
    return [place for each in findings for place in each.evidence], reading


def test_a_notebook_is_read_cell_by_cell_past_its_magics():
    cells = [
        {"cell_type": "markdown", "source": ["model.cuda()"]},
        {"cell_type": "code", "source": ["!nvidia-smi # cuda\n", "%time model.cuda()\n"]},
        {"cell_type": "code", "source": "%%bash\nexport CUDA_HOME=/x"},
        {"cell_type": "code", "source": "x = (1\n  % 2)\nawait f(x.cuda())", "outputs": []},
        {"cell_type": "code", "source": "pip install a\n!pip install \\\n  b c\ny.cuda()"},
    ]
    Path("a.ipynb").write_text(json.dumps({"cells": cells}))
    places, reading = scan()
    assert places == [
        "a.ipynb:cell 2:2: model.cuda()",
        "a.ipynb:cell 4:3: await f(x.cuda())",
        "a.ipynb:cell 5:4: y.cuda()",
    ]
    assert reading.problems == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_however_it_is_saved(encoding):
    Path("A.PY").write_text("# Modèle\n\x0c\nmodel.cuda()\n", encoding=encoding, newline="\r\n")
    assert scan()[0] == ["A.PY:3: model.cuda()"]


def test_environments_are_passed_over_and_what_cannot_be_read_is_named():
    files = {
        "main.py": "raise SystemExit\nx.cuda()",
        "old.py": "print 'cuda'",
        "deep.py": "x = " + "(" * 5000 + "x.cuda()",
        "bad.ipynb": "x.cuda()",
        "my env/pyvenv.cfg": "",
        "my env/bin/python": "",
        "my env/bin/tool.py": "x.cuda()",
        ".ipynb_checkpoints/a.py": "x.cuda()",
    }
    places, reading = scan(write(Path("app"), files))
    assert places == [f"{Path('app/main.py')}:2: x.cuda()"]
    assert (reading.files, len(reading.problems)) == (4, 3)
