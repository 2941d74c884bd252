"""The command line: which commands there are, and how a failure becomes a message and an exit status."""

import atexit
import gc
import io
import json
import os
import signal
import sys
import warnings
from typing import NoReturn

import typer

from pestctl import __version__
from pestctl.cli import ablate, catalogue, data, deploy, evaluate, monitor, pictures, predict, review, teach, train
from pestctl.errors import PestError
from pestctl.machine import is_out_of_memory, keep_freed_memory
from pestctl.terminal import plain

# Plain help: rendering it with rich would double the time that --help takes.
app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

for _module in (train, teach, predict, review, monitor, evaluate, data, ablate, deploy, pictures, catalogue):
    app.add_typer(_module.commands)


def _set_up_pillow() -> None:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # the image reader has its own limit
    warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # odd EXIF tags, which change no pixel


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pestctl {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _root(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    """Find, name and count crop pests in photos.

    \b
    Examples:
      pestctl demo
      pestctl predict trap.jpg --model traps
      pestctl train --data my-photos
    """
    _set_up_pillow()


def _fail(message: str, status: int, as_json: bool) -> NoReturn:
    print(f"Error: {plain(message)}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message}))
    sys.exit(status)


def _collect_less_garbage() -> None:
    """Python would search torch's objects again and again while importing it, and for most of a second at exit."""
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    """Left to read the real command line, typer also expands wildcards on Windows."""
    if arguments is None:  # the process is ours
        _collect_less_garbage()
        keep_freed_memory()
        os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # a bad video gets a message of our own
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up, as after Ctrl-C
    as_json = "--json" in (sys.argv if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot encode every class name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="pestctl")
    except PestError as error:
        _fail(str(error), 2 if error.usage else 1, as_json)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), 1, as_json)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        _fail("Out of memory. Close other programs, or use smaller photos or a smaller model.", 1, as_json)
