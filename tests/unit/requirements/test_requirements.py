from pathlib import Path

import pytest

from support.machines import write
from xpusetup.model.errors import RequestError
from xpusetup.model.request import Request
from xpusetup.model.urls import Url
from xpusetup.requirements.files import gather
from xpusetup.requirements.triage import triage

APPLICATION = """\
# Dépendances, 依赖
--extra-index-url https://download.pytorch.org/whl/cu121
--extra-index-url=https://packages.example.invalid/simple
-r base/more.txt
-c limits.txt
--no-cache-dir

torch==2.7.1+cu121 --index-url https://download.pytorch.org/whl/cu126  # CUDA
TorchVision \\
    --hash=sha256:00
triton
triton-windows; sys_platform == "win32"
xformers==0.0.31
nvidia-cublas-cu12==12.6.4.1
nvidia-ml-py
flash_attn @ https://example.invalid/flash_attn-2.8.0-cp312-cp312-linux_x86_64.whl
https://example.invalid/cupy_cuda12x-13.0-cp312-cp312-win_amd64.whl
onnxruntime-gpu
-e ./mine
tool @ git+https://example.invalid/tool.git#subdirectory=x
"""


def wishes_of(path, matrix):
    request = Request(files=(Path(path),))
    gathered = gather(request.packages, request.files, matrix.conda)
    return triage(request, gathered.lines, gathered.sources, matrix, {})


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [
        ("utf-8", "\n"),
        ("utf-8-sig", "\r\n"),
        ("utf-16", "\r\n"),
        ("utf-16-le", "\r\n"),
        ("gb18030", "\r\n"),
    ],
)
def test_an_applications_file_is_sorted_however_it_was_saved(matrix, encoding, newline):
    write(Path(), {"base/more.txt": "numpy>=1.26\n-r ../app.txt\n", "limits.txt": "pillow<12\n"})
    Path("app.txt").write_text(APPLICATION, encoding=encoding, newline=newline)
    requirements = wishes_of("app.txt", matrix)
    assert [str(line.requirement) for line in requirements.stack] == ["torch==2.7.1", "torchvision"]
    assert [(line.text, line.constraint) for line in requirements.others] == [
        ("numpy>=1.26", False),
        ("pillow<12", True),
        ("nvidia-ml-py", False),
        ("onnxruntime-gpu", False),  # The resolver replaces it.
        ("-e ./mine", False),
        ("tool @ git+https://example.invalid/tool.git#subdirectory=x", False),
    ]
    assert requirements.sources.extra == (Url("https://packages.example.invalid/simple"),)
    note, *alternatives, of_a_hash = requirements.findings
    assert of_a_hash.evidence == ("`TorchVision` (app.txt line 9)",)
    assert {each.id for each in alternatives} == {"cuda-only-package"}
    assert len(note.evidence) == 8
    assert "`xformers==0.0.31` (app.txt line 13): it works only with CUDA" in note.evidence


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("numpy\ntorch = 2.7\n", "(app.txt line 2) is not a requirement"),
        ("pip install torch\n", "is not a requirement"),
        ("--frobnicate\n", "unknown option `--frobnicate`"),
        ("-r absent.txt\n", "Cannot read absent.txt"),
        ("x; " + "(" * 5000, "not one plain requirement"),
        ("".join(f"torch>=1.{n}\n" for n in range(3000)), "3,000 different lines ask for torch"),
        ("mine @ git+me:hunter2@host.invalid/mine", "URL without its scheme"),
        ("x" * 200_000, "longer than 100,000"),
    ],
    ids=range(8),
)
def test_a_bad_line_is_named(matrix, text, message):
    Path("app.txt").write_text(text)
    with pytest.raises(RequestError) as refusal:
        wishes_of("app.txt", matrix)
    assert message in refusal.value.message


def test_several_options_share_a_line(matrix):
    Path("app.txt").write_text(
        "-i https://a.invalid/simple --trusted-host a.invalid --pre\n"
        "mine --config-settings='flags=-O2 -g' --hash=sha256:00\n"
    )
    requirements = wishes_of("app.txt", matrix)
    sources = requirements.sources
    assert (sources.default, sources.insecure) == (Url("https://a.invalid/simple"), ("a.invalid",))
    assert sources.policy.options == {"prerelease": "allow"}
    assert [(line.text, line.build_settings) for line in requirements.others] == [
        ("mine", ("flags=-O2 -g",))
    ]


def test_a_repeated_line_counts_once(matrix):
    Path("app.txt").write_text("torch>=2\nTorch >= 2\n" * 1500)
    assert len(wishes_of("app.txt", matrix).stack) == 1


@pytest.mark.parametrize(
    ("text", "encoding", "line"),
    [
        ("# нужно\nrequests\n", "utf-8", "requests"),
        ("numpy  # 可选", "gbk", "numpy"),
        ("-e ./проект", "cp1251", "-e ./проект"),
        ("-e ./проект\r\n", "cp866", "-e ./проект"),
        ("-e ./项目\r\n", "gbk", "-e ./项目"),
        ("-e ./Müller\r\n", "cp1252", "-e ./Müller"),
        ("-e ./プロジェクト\r\n", "cp932", "-e ./プロジェクト"),
        ("#\n" * 200_000 + "-e ./проект", "utf-8", "-e ./проект"),
    ],
    ids=range(8),
)
def test_a_short_file_is_read_in_its_own_encoding(matrix, text, encoding, line):
    Path("app.txt").write_bytes(text.encode(encoding))
    assert [each.text for each in wishes_of("app.txt", matrix).others] == [line]


def test_an_option_may_be_cut_short_as_pip_allows(matrix):
    Path("app.txt").write_text("--extra-index https://a.invalid/x\n--index https://b.invalid/x\n")
    sources = wishes_of("app.txt", matrix).sources
    assert sources.locations == [Url("https://b.invalid/x"), Url("https://a.invalid/x")]
    Path("app.txt").write_text("--no six\n")
    with pytest.raises(RequestError, match="unknown option `--no`"):
        wishes_of("app.txt", matrix)


def test_a_missing_folder_of_links_is_named_and_passed_over(matrix):
    Path("app.txt").write_text("-f ./wheels\nsix\n")
    requirements = wishes_of("app.txt", matrix)
    assert requirements.sources.links == ()
    assert "there is no such folder" in gather((), [Path("app.txt")], matrix.conda).remarks[0]
