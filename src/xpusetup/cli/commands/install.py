"""`install`"""

import dataclasses
import os
from pathlib import Path
from typing import Annotated

from xpusetup.apps import installation
from xpusetup.apps.add_ons import revision_of
from xpusetup.apps.checkouts import home, recognise, to_install
from xpusetup.cli import options
from xpusetup.cli.groups import NewEnvironment
from xpusetup.cli.indexes import WithIndexes
from xpusetup.engine.chooser import Chooser
from xpusetup.engine.create import create_environment, creating, is_to_be_completed, provisional
from xpusetup.git.remote import Wanted, is_an_address
from xpusetup.model.errors import RequestError
from xpusetup.model.outcome import Outcome
from xpusetup.model.tables import Checkout
from xpusetup.model.urls import Url
from xpusetup.stacks.matrix.load import load_applications
from xpusetup.stacks.target import for_this_machine
from xpusetup.transaction import fresh


def install(
    name: Annotated[
        str, options.argument(metavar="APP", help="One of those that `xpusetup apps` lists.")
    ],
    path: Annotated[
        Path | None,
        options.argument(
            metavar="[FOLDER]",
            help="Where it goes. Default: this folder if it is empty, and otherwise a new one in it.",
        ),
    ] = None,
    *,
    source: Annotated[
        str | None,
        options.option("--from", metavar="URL", help="Another git repository of it, or a mirror."),
    ] = None,
    ref: Annotated[
        str | None,
        options.option(
            "--ref", metavar="NAME", help="A tag or a branch. Default: its newest release."
        ),
    ] = None,
    dry_run: options.DryRun = False,
    no_verify: options.NoVerify = False,
    guard: options.Guard = None,
    new: NewEnvironment,
    general: WithIndexes,
) -> Outcome:
    """Fetch an application, make its environment, and see that it loads."""
    request = new.request
    doctor, console = general.doctor(no_verify=no_verify), general.console
    application = to_install(
        name, load_applications(general.matrix_folder), from_git=bool(source or ref)
    )
    folder = installation.folder_for(application, path)
    checkout = recognise(folder, [application]) or Checkout(application, folder)
    address = source or application.repository
    if not address and (ref or application.requirements):
        raise RequestError(
            f"xpusetup knows no repository of {application.title}", "Name one with `--from URL`."
        )
    url = Url(address if is_an_address(address) else os.path.abspath(address))  # noqa: PTH100
    wanted = Wanted(
        ref=ref,
        releases=application.releases,
        branch=application.branch or None,
        marks=application.marks,
    )
    must_fetch = installation.needs_fetching(application, checkout.folder) and bool(address)
    console.environment(str(home(checkout)))
    console.application(application.slug, f"{application.title}, in {checkout.folder.absolute()}")
    request = request if dry_run else for_this_machine(request, doctor.computer.host)

    with general.installer() as installer:
        chooser = Chooser(request, doctor.computer, installer)
        if must_fetch or dry_run:  # What would stop it later stops it before the download.
            unfetched = Checkout(
                dataclasses.replace(application, requirements=(), needs={}), checkout.folder
            )
            known = unfetched if must_fetch else checkout
            desired = creating(chooser, home(checkout), known, dry_run=dry_run)
        if dry_run:
            steps = (
                [f"Fetch {installer.remotes.named(url, wanted)} from {url}"] if must_fetch else []
            )
            return dataclasses.replace(
                provisional(desired, home(checkout), checkout, installer), steps=tuple(steps)
            )
        if must_fetch:
            console.progress(f"Fetching {application.title} from {url}")
            with console.working(f"Fetching {application.title}"):
                installation.fetch(application, checkout.folder, url, wanted, installer.remotes)
            console.progress(f"It is at {revision_of(checkout.folder, application.releases)}")
        place = home(checkout)
        if not is_to_be_completed(place, request):
            fresh.require_free(place)
        app = None if address else application.slug
        return create_environment(
            place, checkout, chooser, doctor, command="install", guard=guard, app=app
        )
