"""The `gr.Blocks`, with the look and the safe defaults that it is launched with."""

import os
import sys
import threading
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr
from gradio import utils
from gradio_client.utils import is_file_obj, traverse
from starlette.middleware import Middleware

from .guard import Guard, is_loopback
from .theme import THEME
from .ui.page import lay_out
from .ui.wiring import Wiring

if TYPE_CHECKING:
    from eqyolo.data.dataset import Dataset

    from .session.backend import Backend, ModelSource

HUB_TELEMETRY = "HF_HUB_DISABLE_TELEMETRY"
MAX_UPLOAD_BYTES = 1_000_000_000
CACHE_SWEEP = 60, 600  # every minute, Gradio deletes its copies of files that are ten minutes old
LAUNCH_DEFAULTS: dict[str, Any] = {
    "theme": THEME,
    "favicon_path": str(files(__package__) / "viewer" / "icon.svg"),
    "height": 900,
    "footer_links": [],
    "max_file_size": MAX_UPLOAD_BYTES,
    "max_threads": 160,  # a visitor may have a frame, a view, a scene and an audit under way
    "state_session_capacity": 200,
    "run_history": False,
    "enable_monitoring": False,
    "ssr_mode": False,
    "pwa": False,
}


class App(gr.Blocks):
    """The page. Making it needs no torch, so a browser can load it while the models do."""

    def __init__(
        self,
        left: "ModelSource | None",
        right: "ModelSource | None",
        dataset: "str | Path | Dataset | None",
        data_options: Mapping[str, Any],
    ) -> None:
        title = "eqyolo: what a detector sees when its input turns"
        telemetry = os.environ.get(HUB_TELEMETRY)
        super().__init__(title=title, analytics_enabled=False, fill_width=True, delete_cache=CACHE_SWEEP)
        os.environ.pop(HUB_TELEMETRY, None)  # Gradio has just set it, for the whole process
        if telemetry is not None:
            os.environ[HUB_TELEMETRY] = telemetry
        self._sources = left, right, dataset, data_options
        self._backend: Backend | None = None
        self._starting = threading.Lock()
        self._is_proxied = False
        self.queue(default_concurrency_limit=None, api_open=False)
        # Gradio would summarise its timings with pandas after every event, for a page that is turned off.
        self._queue.ANAYLTICS_CACHE_FREQUENCY = sys.maxsize
        with self:
            lay_out(Wiring(self.backend, self.is_private))

    def backend(self) -> "Backend":
        """Return what does the page's work. The first call imports torch and loads the models."""
        with self._starting:
            if self._backend is None:
                from eqyolo.data.open import open_dataset

                from .session.backend import Backend

                left, right, dataset, data_options = self._sources
                opened = open_dataset(dataset) if isinstance(dataset, str | Path) else dataset
                self._backend = Backend(left, right, opened, data_options)
            return self._backend

    def is_private(self) -> bool:
        """Whether only this machine can reach the page, so that its visitor is the user who started it."""
        return is_loopback(getattr(self, "server_name", None) or "") and not (self.share or self._is_proxied)

    def launch(self, *arguments: Any, **options: Any) -> Any:
        """Launch as any `gr.Blocks`, but with the page's theme and its guard against other web sites.

        Args:
            *arguments: As `gr.Blocks.launch` takes them.
            **options: Likewise. `allowed_hosts` lists further names by which a proxy reaches a loopback app.
        """
        app_kwargs = dict(options.pop("app_kwargs", None) or {})
        allowed_hosts = tuple(options.pop("allowed_hosts", ()))
        self._is_proxied = bool(allowed_hosts) or "//" in (options.get("root_path") or "")
        guard = Middleware(Guard, blocks=self, allowed_hosts=allowed_hosts)
        app_kwargs["middleware"] = [guard, *app_kwargs.get("middleware", ())]
        return super().launch(*arguments, **LAUNCH_DEFAULTS | options, app_kwargs=app_kwargs)

    def close(self, verbose: bool = True) -> None:
        """Stop the server and its jobs, and delete the visitors' files."""
        with self._starting:
            backend, self._backend = self._backend, None
        if backend:
            backend.close()
        super().close(verbose)

    async def preprocess_data(self, block_fn: Any, inputs: list[Any], *arguments: Any, **options: Any) -> Any:
        """Take only files that were uploaded. Gradio would also fetch any URL that is given in place of one."""

        def check(file: dict[str, Any]) -> None:
            path = Path(file["path"])
            if not (path.is_absolute() and utils.is_in_or_equal(path, utils.get_upload_folder()) and path.is_file()):
                raise gr.Error("Upload the file itself. The app opens no path or address.", print_exception=False)

        traverse(inputs, check, is_file_obj)
        return await super().preprocess_data(block_fn, inputs, *arguments, **options)
