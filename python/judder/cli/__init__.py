"""The `judder` command. Each subcommand imports what it needs when it runs."""

import sys
from typing import Annotated

import typer

import judder
from judder import _progress
from judder.cli import demo, diagnose, evaluate, inspect, monitor, screen, terminal, train

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("demo")(demo.run_demo)
app.command("train")(train.run_train)
app.command("diagnose")(diagnose.run_diagnose)
app.command("evaluate")(evaluate.run_evaluate)
app.command("screen")(screen.run_screen)
app.command("monitor")(monitor.run_monitor)
app.command("inspect")(inspect.run_inspect)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"judder {judder.__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version)
    ] = False,
) -> None:
    """Diagnose bearing and gear faults from vibration. Start with 'judder demo'."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. Invalid input prints one line to stderr and exits with status 1."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _progress.show_bars():
            app(arguments, prog_name="judder")
    except Exception as error:
        from judder._outcomes import INPUT_ERRORS, format_error

        if not isinstance(error, INPUT_ERRORS):
            raise
        terminal.print_error(format_error(error))
        sys.exit(1)
