"""Outside frameworks/ and the matrix, the code does not know one framework from another."""

import ast

from support.tools import ROOT
from xpusetup.model.catalog import CATALOG
from xpusetup.stacks import frameworks

PACKAGE = ROOT / "src/xpusetup"
# The keys of the matrix's files and the options are released names, and have to be spelt somewhere.
RELEASED = ("stacks/frameworks/", "stacks/matrix/", "model/matrix.py", "model/request.py", "cli/")


def sources():
    for path in sorted(PACKAGE.rglob("*.py")):
        name = path.relative_to(PACKAGE).as_posix()
        if not name.startswith(RELEASED):
            yield name, ast.parse(path.read_text(encoding="utf-8"))


def names_of_members():
    names = set(frameworks.rivals(frameworks.NAMES))
    for member in frameworks.MEMBERS:
        names |= {member.name, member.module, member.alias}
    return names - {"", "pytorch"}  # That is also the name of an index.


def test_no_other_code_names_a_member():
    members, found = names_of_members(), []
    assert {"torch", "ipex", "tensorflow", "triton", "jax", "jaxlib"} <= members
    for name, module in sources():
        for node in ast.walk(module):
            words = [getattr(node, field, None) for field in ("value", "attr", "id", "arg")]
            for word in words:
                if isinstance(word, str) and word.lower() in members:
                    found.append(f"{name}:{node.lineno} {word}")
    assert found == []


def test_every_member_of_the_shipped_matrix_has_a_role(matrix):
    assert [name for name in matrix.member_names if not frameworks.member(name)] == []


def test_every_finding_that_a_framework_names_is_in_the_catalog():
    named = {member.mismatch for member in frameworks.MEMBERS} - {""}
    for framework in frameworks.ALL:
        named |= framework.stack_faults
    assert named <= CATALOG.keys()
