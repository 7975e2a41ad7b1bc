"""Starting the app."""

import errno
import os
import socket
from collections.abc import Callable, Mapping

import torch
import uvicorn

from eqyolo.data.dataset import Dataset
from eqyolo.data.digits import CLASS_NAMES
from eqyolo.errors import EqyoloError
from eqyolo.models.shipped import SHIPPED

from .guards import is_loopback
from .routes import Opening, Routes
from .scheduler import Scheduler
from .shelf import GIVEN_DATA, Shelf


class _Server(uvicorn.Server):
    """Ends long jobs as soon as it is told to stop, since it waits for their replies."""

    def __init__(self, config: uvicorn.Config, scheduler: Scheduler) -> None:
        super().__init__(config)
        self.scheduler = scheduler

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.scheduler.stop_jobs()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OverflowError:
        raise EqyoloError(f"A port is a number from 0 to 65535, not {port}.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise EqyoloError(f"Port {port} is in use. Stop what is using it, or choose another with --port.") from None
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise EqyoloError(f"Cannot listen on {host}, port {port}: {reason}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each small reply waits 40 ms for an ack
    return listener


def _opening_models(shelf: Shelf, left: str | None, right: str | None, dataset: Dataset | None) -> tuple[str, str]:
    """A side that is not named gets the shipped model that suits the other side, or the data."""
    given = left or right
    class_names = (
        shelf.model(shelf.give_model(given)).class_names if given else dataset.class_names if dataset else CLASS_NAMES
    )
    family = "digits" if class_names == CLASS_NAMES else "aerial"
    suffix = "-aug" if given in SHIPPED and given.endswith("-aug") else ""
    return shelf.give_model(left or f"{family}-yolo{suffix}"), shelf.give_model(right or f"{family}-eq{suffix}")


def serve(
    left: str | None = None,
    right: str | None = None,
    dataset: Dataset | None = None,
    host: str = "127.0.0.1",
    port: int = 7860,
    class_map: Mapping[str, str] | None = None,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Run the app until it is interrupted. `on_ready` gets its address. Port 0 takes any free one.

    `class_map` is what the data set was opened with, for the commands that an audit prints.
    """
    # Each model takes half the cores. A pass that is spread over all of them stalls whenever the browser wants one.
    torch.set_num_threads(max(torch.get_num_threads() // 2, 1))
    with listen(host, port) as listener:
        shelf = Shelf(dataset, class_map)
        models = _opening_models(shelf, left, right, dataset)
        sample = "digits:0" if shelf.model(models[0]).class_names == CLASS_NAMES else "aerial"
        address, port = listener.getsockname()[:2]
        opening = Opening(models, f"{GIVEN_DATA}:0" if dataset else sample, dataset is not None, is_loopback(address))
        routes = Routes(shelf, opening)
        server = _Server(uvicorn.Config(routes.application(), log_level="warning"), routes.scheduler)
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        on_ready(f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}")
        server.run([listener])
