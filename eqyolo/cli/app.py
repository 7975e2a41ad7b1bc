"""`eqyolo app`."""

import gc
import signal
import sys
import threading
import webbrowser
from typing import Annotated, Any

from typer import Option

from eqyolo.cli import options
from eqyolo.errors import EqyoloError
from eqyolo.progress import say

IMPORT_SECONDS = 5  # torch and the models load after the address is printed
AUTH_HELP = "Ask visitors to log in with this name and password. Repeatable."
SHARE_HELP = "Also open a public link through Gradio's tunnel. Anyone who has the link can use the app."


def _login(text: str) -> tuple[str, str]:
    user, _, password = text.partition(":")
    if not (user and password):
        raise EqyoloError("--auth takes a name and a password, as USER:PASSWORD.")
    return user, password


def app(
    left: Annotated[str | None, Option(metavar="M", help=options.MODEL_HELP)] = None,
    right: Annotated[str | None, Option(metavar="M", help="The same, for the other side.")] = None,
    data: Annotated[
        str | None, Option(metavar="DATA", help=f"For the gallery and the audit. {options.DATA_HELP}")
    ] = None,
    split: options.Split = None,
    class_map: options.ClassMap = None,
    value_range: options.Range = None,
    exif_labels: options.ExifLabels = None,
    host: Annotated[str, Option(help="Any but loopback lets other machines in.")] = "127.0.0.1",
    port: int = 7860,
    auth: Annotated[list[str] | None, Option(metavar="USER:PASSWORD", envvar="EQYOLO_AUTH", help=AUTH_HELP)] = None,
    share: Annotated[bool, Option("--share", help=SHARE_HELP)] = False,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name by which a proxy reaches the app. Repeatable.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page, when run from a terminal.")] = True,
) -> None:
    """Open the page where two models look at the same picture while it turns."""
    import eqyolo

    logins = [_login(text) for text in auth or ()]
    classes = options.pairs(class_map, "--class-map")
    reading: dict[str, Any] = {"value_range": options.value_range(value_range), "exif_labels": exif_labels}
    dataset = eqyolo.open_dataset(data, split, classes, **reading) if data else None
    for note in dataset.notes if dataset else ():
        say(note)

    collecting = threading.Timer(IMPORT_SECONDS, gc.enable)

    def announce(address: str) -> None:
        print(address, flush=True)
        collecting.start()
        say("eqyolo is running at that address. Ctrl-C stops it.")
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    # Being told to end is like Ctrl-C, so that the visitors' files are deleted.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.disable()  # importing Gradio and torch makes a million objects and no garbage
    try:
        from eqyolo_app.serve import serve

        hosts = allow_host or ()
        serve(
            left,
            right,
            dataset,
            host,
            port,
            classes,
            announce,
            auth=logins,
            share=share,
            allowed_hosts=hosts,
            **reading,
        )
    except KeyboardInterrupt:
        pass
    finally:
        collecting.cancel()
        gc.enable()
        signal.signal(signal.SIGTERM, previous)
