import ast
import re
import shlex

import generate_docs
import typer.main

from support.tools import ROOT
from xpusetup.cli.app import make_app
from xpusetup.model.catalog import CATALOG

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
FOR_DEVELOPERS = ["architecture.md", "performance.md", "testing.md"]
SOURCES = sorted((ROOT / "src").rglob("*.py"))


def text_of(paths):
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def test_the_generated_pages_are_current():
    for path, text in generate_docs.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `python scripts/run.py generate-docs`"


def test_every_documented_command_and_option_is_real():
    commands = typer.main.get_command(make_app()).commands
    code = re.findall(r"(?s)```(?:sh|yaml|dockerfile)\n(.*?)```", text_of(PAGES))
    spans = re.findall(r"`(xpusetup [^`\n]*)`", text_of(PAGES + SOURCES))
    lines = re.findall(r"(?m)(?:^|[ |] ?)xpusetup ([a-z][^#`\n]*)", "\n".join(code + spans))
    assert len(lines) > 80
    for line in lines:
        name, *words = shlex.split(line.partition(" -- ")[0].replace('"', ""))
        options = commands[name].params
        known = {word for each in options for word in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("-")} <= known, line


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_every_module_and_folder_that_is_named_exists():
    pages = [ROOT / "CONTRIBUTING.md", *(ROOT / "docs" / each for each in FOR_DEVELOPERS)]
    named = re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", text_of(pages))
    assert len(named) > 50
    tops = [ROOT, ROOT / "src/xpusetup", ROOT / "tests"]
    assert [name for name in named if not any((top / name).exists() for top in tops)] == []


def test_every_finding_that_is_named_is_in_the_catalog():
    named = re.findall(r'finding\(\s*"([\w-]+)"', text_of(SOURCES))
    named += [each for cause in CATALOG.values() for each in cause.explains]
    named += re.findall(r"`([a-z]+(?:-[a-z]+)+)`", text_of([ROOT / "docs/troubleshooting.md"]))
    assert set(named) <= CATALOG.keys()


def test_no_message_uses_a_word_that_only_the_code_explains():
    inner = r"(?i)\b(the matrix|journal|transaction|staging|inventory|anchor|hook)\b"
    for path in SOURCES:
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        is_help = path.parent.name == "commands"
        docstrings = [] if is_help else [node.value for node in nodes if isinstance(node, ast.Expr)]
        for node in nodes:
            if isinstance(node, ast.Constant) and " " in str(node.value) and node not in docstrings:
                assert not re.search(inner, str(node.value)), (path.name, node.value)
