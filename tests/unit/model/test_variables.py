import random
import string

import pytest

from xpusetup.model import variables

LETTERS_AND_DIGITS = string.ascii_letters + string.digits


@pytest.fixture(autouse=True)
def forgetting():
    yield
    variables.start_with({})


def stored(path):
    url = f"https://packages.example.org/{path}/simple"
    variables.start_with({"PIP_EXTRA_INDEX_URL": url})
    return variables.unexpanded(url)


@pytest.mark.parametrize(
    ("alphabet", "length"),
    [(LETTERS_AND_DIGITS, 16), (f"{LETTERS_AND_DIGITS}-_", 20), ("0123456789abcdef", 32)],
)
def test_a_generated_token_in_an_indexs_variable_is_recognised(alphabet, length):
    chance = random.Random(0)
    tokens = ["".join(chance.choices(alphabet, k=length)) for _ in range(1000)]
    assert sum(token in stored(token) for token in tokens) < 5


@pytest.mark.parametrize(
    "path",
    ["api/pypi/pypi-remote-cache", "MyOrganization/_packaging/MyCompanyFeed", "ML_PLATFORM_TEAM"],
)
def test_a_name_is_no_token(path):
    assert path in stored(path)
