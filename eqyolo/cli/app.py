"""`eqyolo app`."""

import sys
import threading
import webbrowser
from typing import Annotated

from typer import Option

from eqyolo.cli import options
from eqyolo.cli.console import say


def app(
    left: Annotated[str | None, Option(metavar="M", help=options.MODEL_HELP)] = None,
    right: Annotated[str | None, Option(metavar="M", help="The same, for the other side.")] = None,
    data: Annotated[
        str | None, Option(metavar="DATA", help=f"For the gallery and the audit. {options.DATA_HELP}")
    ] = None,
    split: options.Split = None,
    class_map: options.ClassMap = None,
    host: Annotated[str, Option(help="Any but loopback lets other machines in, with no password.")] = "127.0.0.1",
    port: int = 7860,
    browser: Annotated[bool, Option(help="Open the page, when run from a terminal.")] = True,
) -> None:
    """Open the page where two models look at the same picture while it turns."""
    import eqyolo
    from eqyolo_app.serve import serve

    classes = options.pairs(class_map, "--class-map")
    dataset = eqyolo.open_dataset(data, split, classes) if data else None
    for note in dataset.notes if dataset else ():
        say(note)

    def announce(address: str) -> None:
        print(address, flush=True)
        say("eqyolo is running at that address. Ctrl-C stops it.")
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    serve(left, right, dataset, host, port, classes, announce)
