"""What every command shares: errors without tracebacks, log messages, `--verbose`, and help in sections."""

import _thread
import atexit
import gc
import io
import logging
import signal
import sys
import threading
from typing import Any

import click

from lspi_prep.errors import LspiError
from lspi_prep.reporting import log

CONTEXT = {"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110}
_VERBOSE_KEY = "lspi.verbose"


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive the terminal."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(map(_printable_character, text))


def _printable_character(character: str) -> str:
    if character.isprintable() or character == "\n":
        return character
    return character.encode("unicode_escape").decode()


def is_verbose() -> bool:
    """Return whether the current command, or its group, was given `--verbose`."""
    return click.get_current_context().meta.get(_VERBOSE_KEY, False)


def _store_verbose(context: click.Context, parameter: click.Parameter, verbose: bool) -> None:
    context.meta[_VERBOSE_KEY] = verbose or context.meta.get(_VERBOSE_KEY, False)


verbose_option = click.option(
    "--verbose", "-v", is_flag=True, expose_value=False, callback=_store_verbose, help="Print every step and table."
)


class _ConsoleHandler(logging.Handler):
    """Prints each distinct message once on standard error, and defers warnings until `print_warnings`."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()  # a study builds the same graph many times
        self._warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        if message in self._seen:
            return
        self._seen.add(message)
        if record.levelno >= logging.WARNING:
            self._warnings.append(message)
        else:
            print(message, file=sys.stderr, flush=True)

    def print_warnings(self) -> None:
        """Print the deferred warnings."""
        while self._warnings:
            print(f"Warning: {self._warnings.pop(0)}", file=sys.stderr, flush=True)


def _repeat_lost_interrupt(lost: sys.UnraisableHookArgs) -> None:
    """Interrupt again in a moment, since Python drops a KeyboardInterrupt that it raises inside a finaliser."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.02, _thread.interrupt_main, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(lost)


class SectionOption(click.Option):
    """An option that `--help` lists under the heading `section`. Other arguments are those of `click.Option`."""

    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = section


class Command(click.Command):
    """Prints the library's messages with the warnings last, and turns an `LspiError` into a short error."""

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the options of `context` to `formatter`: the plain ones first, then each `SectionOption` section."""
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(context):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
                heading = parameter.section if isinstance(parameter, SectionOption) else "Options"
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)

    def invoke(self, context: click.Context) -> Any:
        """Run the command of this `context`, and return its result."""
        # Importing Numba or torch makes many objects and no garbage. Scanning them is a fifth of a short command.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        if isinstance(sys.stdout, io.TextIOWrapper):  # users' names may lie outside the output's encoding
            sys.stdout.reconfigure(errors="backslashreplace")
        handler = _ConsoleHandler()
        log.handlers = [handler]
        log.setLevel(logging.DEBUG if is_verbose() else logging.INFO)
        # SIGTERM raises KeyboardInterrupt, so that partial files are removed.
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        previous_hook, sys.unraisablehook = sys.unraisablehook, _repeat_lost_interrupt
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (LspiError, OSError) as error:
            raise click.ClickException(printable(str(error))) from error
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "memory" not in str(error):  # torch has no class for it on the CPU
                raise
            raise click.ClickException(
                "Out of memory. Use a smaller --T, fewer meta-paths or a larger machine."
            ) from error
        finally:
            signal.signal(signal.SIGTERM, previous_handler)
            sys.unraisablehook = previous_hook
            handler.print_warnings()


class Group(click.Group):
    """A group of `Command`s, which its help lists in the order of their definition."""

    command_class = Command

    def list_commands(self, context: click.Context) -> list[str]:
        """The commands' names in the order of their definition."""
        return list(self.commands)
