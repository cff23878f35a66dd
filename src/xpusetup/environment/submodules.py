"""Tell from an installed package's files that it does not have a submodule."""

import re
from collections.abc import Iterable
from pathlib import Path

from xpusetup.files import children, peek

_MAKES_UP_MODULES = re.compile(r"sys\.modules|meta_path|__path__")


def is_missing(module: str, search_path: Iterable[Path]) -> bool:
    """False wherever the package could supply it without a file, as `six.moves` is supplied."""
    top, *parts = module.split(".")
    package = next((folder / top for folder in search_path if (folder / top).is_dir()), None)
    if not package:
        return False
    for part in parts:
        names = children(package)
        if "__init__.py" not in names or _MAKES_UP_MODULES.search(peek(package / "__init__.py")):
            return False
        if part not in {name.partition(".")[0] for name in names}:
            has_native_code = any(name.endswith((".so", ".pyd")) for name in names)
            return not has_native_code
        package /= part
    return False
