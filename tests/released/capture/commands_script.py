"""Runs in the release's Python: prints the command line that it hands to typer, as JSON."""

import contextlib
import io
import json
import runpy
import sys

import typer.main


def describe(command, context):
    parameters = []
    for each in command.get_params(context):
        is_option = each.param_type_name == "option"
        parameters.append(
            {
                "kind": each.param_type_name,
                "names": [*each.opts, *each.secondary_opts] if is_option else [each.metavar],
                "takes_value": not (is_option and each.is_flag),
                "repeats": each.multiple or each.nargs == -1,
                "required": each.required,
                "default": each.default,
                "choices": getattr(each.type, "choices", None),
                "variable": each.envvar,
            }
        )
    return parameters


def main():
    built, build = [], typer.main.get_command

    def build_and_keep(app):
        built.append(build(app))
        return built[-1]

    typer.main.get_command = build_and_keep
    sys.argv[1:] = ["--help"]
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        runpy.run_module("xpusetup", run_name="__main__")
    root = built[0]
    context = root.make_context("xpusetup", [], resilient_parsing=True)
    commands = {"": describe(root, context)}
    for name, command in root.commands.items():
        commands[name] = describe(command, context)
    print(json.dumps(commands, default=str))


if __name__ == "__main__":
    main()
