"""One commit of a git repository, as a folder. uv builds a wheel only from a folder or a file."""

import re
import shutil
import subprocess
from pathlib import Path

from xpusetup.model.errors import OperationError, RequestError
from xpusetup.model.urls import Url


def check_out(url: Url, commit: str, folder: Path) -> None:
    """With its history and its tags, from which many projects take their version."""
    if not re.fullmatch(r"[0-9a-f]{40,64}", commit):
        raise RequestError(f"`{commit}` is no commit of {url}", "Lock again.")
    git = shutil.which("git")
    if not git:
        raise OperationError(f"{url} needs git, which is not installed", "Install git.")

    def run(*arguments: str) -> None:
        subprocess.run(
            [git, "-C", folder, *arguments],
            check=True,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

    folder.mkdir()
    try:
        run("clone", "--quiet", "--no-checkout", "--", url.reveal(), ".")
        try:
            run("cat-file", "-e", commit)
        except subprocess.CalledProcessError:  # It is on no branch, as that of a pull request.
            run("fetch", "--quiet", "origin", commit)
        run("checkout", "--quiet", "--detach", commit)
        run("submodule", "update", "--quiet", "--init", "--recursive")
    except subprocess.CalledProcessError as error:
        message = f"git cannot fetch commit {commit[:8]} of {url}.\n{error.stderr.strip()}"
        raise OperationError(message, "Check that `git clone` works for it here.") from None
