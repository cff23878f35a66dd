"""`-r` with the files in which projects declare their requirements."""

from pathlib import Path

import pytest

from support.machines import write
from xpusetup.model.errors import RequestError
from xpusetup.requirements.files import gather

PYPROJECT = """\
[project]
name = "My_App"
dependencies = ["torch==2.3.1", "einops>=0.7"]  # Dépendances

[project.optional-dependencies]
ui = ["gradio"]
all = ["my-app[ui]; sys_platform == 'linux'", "my-app[all]"]

[dependency-groups]
test = ["pytest"]
dev = [{ include-group = "test" }, "ruff"]
"""
SETUP_CFG = """\
[metadata]
name = app

[options]
python_requires = >=3.9
install_requires =
    torch==2.3.1
    # Dépendances
    einops>=0.7

[options.extras_require]
ui = gradio
"""
SETUP_PY = """\
import setuptools
raise SystemExit("Dépendances: this must never run")
CORE = ["torch==2.3.1"]
setuptools.setup(
    name="app", install_requires=CORE + ["einops>=0.7"], extras_require={"ui": ["gradio"]}
)
"""
ENVIRONMENT = """\
name: app  # Dépendances
dependencies:
  - pytorch::pytorch=2.3.1=py3.10_cuda12.1_cudnn8.9.2_0

  - pip:
      - einops>=0.7
"""
FILES = {
    "pyproject.toml": PYPROJECT,
    "setup.cfg": SETUP_CFG,
    "setup.py": SETUP_PY,
    "environment.yml": ENVIRONMENT,
}


@pytest.fixture
def read(matrix):
    def read(path, files=None):
        write(Path(), files or {})
        return gather((), [Path(path)], matrix.conda)

    return read


def texts(gathered):
    return [line.text for line in gathered.lines]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_each_gives_the_same_however_it_is_saved(read, name, encoding, case):
    Path(case(name)).write_text(FILES[name], encoding=encoding, newline="\r\n")
    if (name, encoding) == ("pyproject.toml", "utf-16"):
        with pytest.raises(RequestError, match="saved as UTF-16"):
            read(case(name))
    else:
        assert texts(read(case(name))) == ["torch==2.3.1", "einops>=0.7"]


@pytest.mark.parametrize("name", ["pyproject.toml", "setup.cfg", "setup.py"])
def test_an_extra_is_taken_on_request_and_named_otherwise(read, name):
    assert "ui" in read(name, {name: FILES[name]}).remarks[0]
    assert texts(read(f"{name}[UI]")) == ["torch==2.3.1", "einops>=0.7", "gradio"]
    with pytest.raises(RequestError, match="no extra or group named `gui`") as error:
        read(f"{name}[gui]")
    assert "ui" in error.value.hint


def test_a_setup_cfg_may_end_its_lines_as_an_old_mac_did(read):
    Path("setup.cfg").write_text(SETUP_CFG, encoding="utf-8", newline="\r")
    assert texts(read("setup.cfg")) == ["torch==2.3.1", "einops>=0.7"]


def test_groups_and_extras_take_in_others(read):
    gathered = read("pyproject.toml[dev, all]", {"pyproject.toml": PYPROJECT})
    assert texts(gathered)[2:] == ["pytest", "ruff", 'gradio ; sys_platform == "linux"']
    assert gathered.remarks == []


def test_a_package_comes_from_where_the_project_takes_it(read):
    project = """\
[project]
dependencies = ["library[a]", "tool>=1", "mine", "private"]
[tool.uv]
constraint-dependencies = ["numpy<2"]
override-dependencies = ["pillow<9"]
index = [
  { name = "ours", url = "https://ours.invalid/simple", explicit = true },
  { name = "unused", url = "https://unused.invalid/simple", explicit = true },
]
[tool.uv.sources]
library = { path = "scripts" }
tool = { git = "https://git.invalid/tool", tag = "v1" }
mine = { path = "mine", editable = true }
private = { index = "ours" }
"""
    gathered = read("a b/pyproject.toml", {"a b/pyproject.toml": project})
    here = Path("a b").resolve().as_uri()
    assert texts(gathered) == [
        f"library[a] @ {here}/scripts",
        "tool @ git+https://git.invalid/tool@v1",
        f"-e {here}/mine",
        "private",
        "numpy<2",
    ]
    assert gathered.lines[-1].constraint
    (own,) = gathered.sources.by_package
    assert (own.package, str(own.url)) == ("private", "https://ours.invalid/simple")
    assert gathered.sources.locations == [own.url]
    assert list(gathered.sources.policy.overrides) == ["pillow<9"]


@pytest.mark.parametrize(
    "files",
    [
        {
            "pyproject.toml": '[project]\ndynamic = ["dependencies"]\n'
            '[tool.setuptools.dynamic]\ndependencies = { file = ["requirements.txt"] }'
        },
        {"setup.cfg": "[options]\ninstall_requires = file: requirements.txt"},
        {"setup.py": "setup(install_requires=open('requirements.txt').readlines())"},
        {"setup.py": "setup()", "setup.cfg": "[options]\ninstall_requires = einops"},
        {"pyproject.toml": "[tool.ruff]", "setup.py": "setup(install_requires=['einops'])"},
        {"environment.yml": "dependencies:\n- pip:\n  - -r file:requirements.txt"},
    ],
)
def test_a_file_that_points_to_another_is_followed(read, files):
    write(Path("app"), {**files, "requirements.txt": "einops"})
    assert texts(read(f"app/{next(iter(files))}")) == ["einops"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "setup.py",
            "wanted = ['a']\nif windows: wanted.append('b')\nsetup(install_requires=wanted)",
        ),
        ("setup.py", "wanted = ['a']\nwanted += ['b']\nsetup(install_requires=wanted)"),
        ("setup.py", "wanted = ['a']\nextend(wanted)\nsetup(install_requires=wanted)"),
        ("setup.py", "setup(**settings)"),
        ("pyproject.toml", '[project]\nname = "app"\ndynamic = ["dependencies"]'),
        ("pyproject.toml", '[tool.poetry.dependencies]\neinops = "^0.7"'),
    ],
)
def test_what_only_a_build_can_tell_is_left_to_one(read, name, text):
    gathered = read(name, {name: text})
    assert texts(gathered) == [Path.cwd().as_uri()]
    assert "the project itself is built" in gathered.remarks[0]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("numpy=1.26", "numpy==1.26.*"),
        ("numpy=1.26.4", "numpy==1.26.4"),
        ("numpy==1.26", "numpy==1.26"),
        ("numpy 1.26.*", "numpy==1.26.*"),
        ("numpy >=1.20, <2", "numpy>=1.20,<2"),
        ("numpy 1.26.4 py310h5f9d8c6_0", "numpy==1.26.4"),
        ("conda-forge::PyYAML", "pyyaml"),
        ("pytorch=*=*cuda*", "torch"),
        ("numpy=1.25|1.26", "numpy"),
        ("librosa", "librosa"),
        ("cudatoolkit=11.3", None),
        ("mkl=2023.1.0", None),
        ("some-codec=1.2=h5eee18b_0", None),
        ("numpy[version='>=1']", None),
    ],
)
def test_a_conda_package_is_translated_or_named(read, written, meant):
    gathered = read("environment.yaml", {"environment.yaml": f"dependencies:\n  - {written}\n"})
    assert texts(gathered) == ([meant] if meant else [])
    assert bool(gathered.remarks) == (not meant or "|" in written)


@pytest.mark.parametrize("python", ["python=3.10", "python=3.10.12=h955ad1f_0", "python==3.10.4"])
def test_condas_python_is_a_minor_version(read, python):
    gathered = read("env.yml", {"env.yml": f"dependencies: [{python}]"})
    assert gathered.pythons == {Path("env.yml"): "==3.10.*"}


def test_a_path_in_an_environment_starts_beside_it(read):
    gathered = read("app/env.yml", {"app/env.yml": "dependencies:\n- pip:\n  - -e .[ui]"})
    assert texts(gathered) == [f"-e {Path('app').resolve().as_uri()}[ui]"]


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        (
            "environment.yml",
            "dependencies:\n- a\n\t- https://me:secret@a.invalid",
            "YAML in line 3",
        ),
        ("environment.yml", "services: {}", "no list of `dependencies`"),
        ("environment.yml", "dependencies: " + "[" * 5000, "not valid YAML"),
        ("environment.yml", "dependencies:\n- pip: torch", "not a list"),
        ("setup.py", "print 'old'", "not valid Python"),
        ("setup.py", "setup(name='app')", "lists no requirements"),
        ("pyproject.toml", '[project]\nname = "app"', "lists no requirements"),
        ("setup.py", "", "lists no requirements"),
        ("setup.cfg", "install_requires = a", "not a valid setup.cfg"),
        ("pyproject.toml", '[project]\ndependencies = "torch"', "list of texts"),
        ("pyproject.toml", "[dependency-groups]\na = [{include-group = 'a'}]", "group"),
        ("pylock.toml", "", "not a requirements file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, name, text, problem):
    with pytest.raises(RequestError, match=problem) as error:
        read(name, {name: text})
    assert "secret" not in error.value.message
