"""Starting the app, from a command or a notebook."""

import errno
import os
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gradio.utils import ipython_check

from eqyolo.errors import EqyoloError
from eqyolo.models.shipped import SHIPPED

from .blocks import App

if TYPE_CHECKING:
    from eqyolo.data.dataset import Dataset

    from .session.backend import ModelSource


def free_port(host: str, port: int) -> int:
    """Return the port, or for 0 any free one, once it is sure that the app can listen there."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
            return listener.getsockname()[1]
    except OverflowError:
        raise EqyoloError(f"A port is a number from 0 to 65535, not {port}.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise EqyoloError(f"Port {port} is in use. Stop what is using it, or choose another with --port.") from None
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise EqyoloError(f"Cannot listen on {host}, port {port}: {reason}.") from None


def serve(
    left: "ModelSource | None" = None,
    right: "ModelSource | None" = None,
    dataset: "Dataset | None" = None,
    host: str = "127.0.0.1",
    port: int = 7860,
    class_map: Mapping[str, str] | None = None,
    on_ready: Callable[[str], object] = print,
    *,
    auth: Sequence[tuple[str, str]] | None = None,
    share: bool = False,
    allowed_hosts: Sequence[str] = (),
    **data_options: Any,
) -> App | None:
    """Run the app until it is interrupted. In a notebook, show it in the cell's output and return at once.

    Args:
        left: The left panel's model, as `eqyolo_app.build` takes it.
        right: The right panel's.
        dataset: For the gallery and the audit.
        host: Any but loopback lets other machines in.
        port: 0 takes any free one.
        class_map: What the data set was opened with, for the commands that an audit prints.
        on_ready: Gets the app's address.
        auth: The user names and passwords that may log in. By default there is no login.
        share: Also open a public link, through Gradio's tunnel.
        allowed_hosts: Names by which a proxy reaches a loopback app.
        **data_options: `value_range` and `exif_labels`, like `class_map`.

    Returns:
        In a notebook, the running app, whose `close` stops it.
    """
    port, in_notebook = free_port(host, port), ipython_check()
    app = App(left, right, dataset, {"class_map": class_map} | data_options)
    if in_notebook or not all(source is None or str(source) in SHIPPED for source in (left, right)):
        app.backend()  # a model of the user's may fail to load, and then no page should open
    bracketed = f"[{host}]" if ":" in host else host
    try:
        app.launch(
            server_name=bracketed,
            server_port=port,
            auth=list(auth) if auth else None,
            share=share,
            allowed_hosts=allowed_hosts,
            quiet=True,
            inline=in_notebook,
            prevent_thread_lock=True,
            _frontend=False,  # Gradio would fetch the whole page once, only to see that it can
        )
        on_ready(f"http://{ {'0.0.0.0': '127.0.0.1', '[::]': '[::1]'}.get(bracketed, bracketed) }:{port}")
        app.backend()
        while app.is_running and not in_notebook:
            time.sleep(0.2)
    except BaseException:
        app.close(verbose=False)
        raise
    return app if in_notebook else None
