"""The HTTP interface that the page talks to."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from eqyolo.data.digits import OD_MNIST
from eqyolo.data.paper import is_on_black, is_on_paper
from eqyolo.errors import EqyoloError
from eqyolo.explain.names import DEFAULT_LAYER, LAYER_STRIDES, TARGETS
from eqyolo.explain.shift import MAX_SHIFT
from eqyolo.figures.colours import CLASS_COLOURS, COLOUR_MAPS, FATE_COLOURS, SERIES_COLOURS, colour_table
from eqyolo.inference.model import load
from eqyolo.models.hub import HUB_PREFIX

from . import questions
from .frames import MAX_WINDOW, answer_frame, cut
from .guards import ERROR_HANDLERS, Guard
from .images import MAX_SHOWN_SIDE, THUMBNAIL_SIDE, encode, shrink
from .scheduler import Job, Scheduler
from .shelf import GIVEN_DATA, Shelf
from .uploads import MAX_UPLOAD_BYTES, Uploads
from .work import answer_audit, answer_fit, answer_view, import_views_soon

MAX_QUESTION_BYTES = 100_000
GALLERY_PAGE = 18
REPORT_FILES = ("report.html", "audit.json", "audit.csv")

Asked = TypeVar("Asked", bound=BaseModel)


@dataclass(frozen=True)
class Opening:
    """What the page shows first."""

    models: tuple[str, str]
    picture: str
    has_data: bool
    local: bool  # bound to loopback, so that the visitor is the user who started the app


class Routes:
    def __init__(self, shelf: Shelf, opening: Opening) -> None:
        self.shelf, self.opening = shelf, opening
        self.scheduler, self.uploads = Scheduler(), Uploads()

    def application(self) -> Starlette:
        routes = [
            Route("/api/start", self.start),
            Route("/api/frame", self.frame, methods=["POST"]),
            Route("/api/view", self.view, methods=["POST"]),
            Route("/api/fit", self.fit, methods=["POST"]),
            Route("/api/audit", self.audit, methods=["POST"]),
            Route("/api/models", self.upload_model, methods=["POST"]),
            Route("/api/models/download", self.download_model, methods=["POST"]),
            Route("/api/models/{id}", self.model),
            Route("/api/pictures", self.upload_picture, methods=["POST"]),
            Route("/api/pictures/{id}", self.picture),
            Route("/api/pictures/{id}/pixels", self.pixels),
            Route("/api/folders", self.new_folder, methods=["POST"]),
            Route("/api/folders/{id}/files", self.add_to_folder, methods=["POST"]),
            Route("/api/folders/{id}/open", self.open_folder, methods=["POST"]),
            Route("/api/datasets/{id}/items", self.items),
            Route("/audits/{id}/{file}", self.report),
            Mount("/", StaticFiles(directory=str(files(__package__) / "static"), html=True)),
        ]
        middleware = [Middleware(Guard, local=self.opening.local)]
        return Starlette(routes=routes, middleware=middleware, exception_handlers=ERROR_HANDLERS, lifespan=self._life)

    @asynccontextmanager
    async def _life(self, application: Starlette) -> AsyncIterator[None]:
        try:
            yield
        finally:
            self.scheduler.close()
            self.uploads.close()

    def _admit(self, request: Request) -> None:
        self.scheduler.admit(request.headers["x-visitor"])

    async def _asked(self, request: Request, kind: type[Asked]) -> Asked:
        self._admit(request)
        if int(request.headers.get("content-length", MAX_QUESTION_BYTES)) >= MAX_QUESTION_BYTES:
            raise EqyoloError("The request is too long.")
        return kind.model_validate_json(await request.body())

    def _streamed(self, job: Job) -> Response:
        return StreamingResponse(self.scheduler.stream(job), media_type="application/x-ndjson")

    def _only_locally(self, what: str) -> None:
        if not self.opening.local:
            raise EqyoloError(f"While the app is open to other machines, {what} can be given on its command line only.")

    def start(self, request: Request) -> Response:
        datasets = [GIVEN_DATA, OD_MNIST] if self.opening.has_data else [OD_MNIST]
        return JSONResponse(
            {
                "models": [self.shelf.describe_model(model_id) for model_id in self.opening.models],
                "modelChoices": self.shelf.model_choices(),
                "picture": self.opening.picture,
                "datasets": [self.shelf.describe_dataset(dataset_id) for dataset_id in datasets],
                "local": self.opening.local,
                "layers": LAYER_STRIDES,
                "defaultLayer": DEFAULT_LAYER,
                "targets": TARGETS,
                "colourMaps": {name: colour_table(name).tobytes().hex() for name in COLOUR_MAPS},
                "seriesColours": SERIES_COLOURS,
                "classColours": CLASS_COLOURS,
                "fateColours": FATE_COLOURS,
                "limits": {"upload": MAX_UPLOAD_BYTES, "window": MAX_WINDOW, "shift": MAX_SHIFT},
            }
        )

    async def frame(self, request: Request) -> Response:
        frame = await self._asked(request, questions.Frame)
        if not self.shelf.holds_scene(frame.picture):  # decoding must not hold up other visitors' frames
            await run_in_threadpool(self.shelf.scene, frame.picture)
        response = await self.scheduler.frame(lambda: JSONResponse(answer_frame(self.shelf, frame)))
        import_views_soon()
        return response

    async def view(self, request: Request) -> Response:
        question = await self._asked(request, questions.View)
        return self._streamed(lambda progress, say: answer_view(self.shelf, question, progress))

    async def fit(self, request: Request) -> Response:
        question = await self._asked(request, questions.Fit)
        return self._streamed(lambda progress, say: answer_fit(self.shelf, question, progress))

    async def audit(self, request: Request) -> Response:
        question = await self._asked(request, questions.Audit)
        audit_id = self.uploads.new_folder("audit")
        out = self.uploads.folder("audit", audit_id)
        return self._streamed(
            lambda progress, say: {"id": audit_id, "verdict": answer_audit(self.shelf, question, out, progress, say)}
        )

    def report(self, request: Request) -> Response:
        name = request.path_params["file"]
        path = self.uploads.folder("audit", request.path_params["id"]) / name
        if name not in REPORT_FILES or not path.is_file():
            raise EqyoloError(f"The audit has no file {name}.")
        return FileResponse(path)

    def model(self, request: Request) -> Response:
        return JSONResponse(self.shelf.describe_model(request.path_params["id"]))

    async def upload_model(self, request: Request) -> Response:
        self._admit(request)
        name = request.query_params.get("name", "the upload")
        async with self.uploads.single_file(request, name) as path:
            return JSONResponse(
                self.shelf.describe_model(await run_in_threadpool(self.shelf.add_model_file, path, name))
            )

    async def download_model(self, request: Request) -> Response:
        self._only_locally("a model's address")
        address = (await self._asked(request, questions.Address)).address.strip()
        if not address.startswith(HUB_PREFIX):
            raise EqyoloError("Write the address as hf://owner/repo/file. For a file on this machine, use Upload.")
        return JSONResponse(self.shelf.describe_model(self.shelf.add_model(await run_in_threadpool(load, address))))

    def _describe_picture(self, picture_id: str) -> dict[str, Any]:
        scene = self.shelf.scene(picture_id)
        height, width = scene.pixels.shape[:2]
        return {
            "id": picture_id,
            "name": scene.name,
            "width": width,
            "height": height,
            "ink": is_on_black(scene.pixels),
            "paper": is_on_paper(scene.pixels),
            "labelled": scene.labels is not None,
        }

    def picture(self, request: Request) -> Response:
        return JSONResponse(self._describe_picture(request.path_params["id"]))

    async def upload_picture(self, request: Request) -> Response:
        self._admit(request)
        name = request.query_params.get("name", "the upload")
        async with self.uploads.single_file(request, name) as path:
            return JSONResponse(
                self._describe_picture(await run_in_threadpool(self.shelf.add_picture_file, path, name))
            )

    def pixels(self, request: Request) -> Response:
        pixels = self.shelf.scene(request.path_params["id"]).pixels
        if crop := request.query_params.get("crop"):
            pixels = cut(pixels, TypeAdapter(questions.Crop).validate_python(crop.split(",")))
        contents, media_type = encode(
            shrink(pixels, THUMBNAIL_SIDE if "thumbnail" in request.query_params else MAX_SHOWN_SIDE)
        )
        return Response(contents, media_type=media_type)

    async def new_folder(self, request: Request) -> Response:
        self._only_locally("a data set")
        return JSONResponse({"id": self.uploads.new_folder("folder")})

    async def add_to_folder(self, request: Request) -> Response:
        await self.uploads.add_to_folder(request, request.path_params["id"], request.query_params.get("path", ""))
        return JSONResponse({})

    async def open_folder(self, request: Request) -> Response:
        folder = await self._asked(request, questions.Folder)
        dataset = await run_in_threadpool(
            self.uploads.open_folder, request.path_params["id"], folder.name, folder.split
        )
        return JSONResponse(self.shelf.describe_dataset(self.shelf.add_dataset(dataset)))

    def items(self, request: Request) -> Response:
        """One page of the gallery or, with `name`, the one picture of that name."""
        dataset, wanted = self.shelf.dataset(request.path_params["id"]), request.query_params.get("name")
        first = TypeAdapter(int).validate_python(request.query_params.get("page", 0)) * GALLERY_PAGE
        chosen = [
            {
                "index": index,
                "name": item.name,
                "width": item.width,
                "height": item.height,
                "boxes": item.labels.boxes.round(1).tolist(),
                "labels": [dataset.class_names[each] for each in item.labels.classes],
            }
            for index, item in enumerate(dataset.items)
            if (first <= index < first + GALLERY_PAGE if wanted is None else item.name == wanted)
        ]
        return JSONResponse({"items": chosen, "pages": -(-len(dataset.items) // GALLERY_PAGE)})
