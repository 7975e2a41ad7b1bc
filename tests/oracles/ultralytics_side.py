"""Runs in Ultralytics' own environment, in a folder that holds `question.pt`, and writes `answer.pt` there."""

import copy
import importlib.metadata
import shutil
import socket
import sys
import time
import types
from pathlib import Path

import torch
from firing import make_fire

EXPORTS = {
    "onnx": {"format": "onnx", "simplify": False},
    "openvino": {"format": "openvino"},  # which runs in bfloat16 where the processor has it
    "openvino-int8": {"format": "openvino", "int8": True, "data": "calibration/data.yaml"},
}


def import_ultralytics():
    """Import it with no network, and with its own suppression standing in for torchvision's."""

    def offline(*arguments, **keywords):
        raise OSError("the tests are offline")

    socket.getaddrinfo = socket.socket.connect = offline
    version = importlib.metadata.version
    importlib.metadata.version = lambda name: "0.28.0" if name == "torchvision" else version(name)
    from ultralytics import settings
    from ultralytics.utils import USER_CONFIG_DIR
    from ultralytics.utils.nms import TorchNMS

    sys.modules["torchvision"] = stub = types.ModuleType("torchvision")
    stub.ops = types.SimpleNamespace(nms=TorchNMS.nms)
    settings.update(sync=False)
    (USER_CONFIG_DIR / "Arial.ttf").touch()  # or it would download one


def new_model(config, names=("a", "b", "c"), narrow=False, **changes):
    """Return a model of any task. `narrow` keeps a large scale's depth and blocks, with a nano's widths."""
    from ultralytics.nn import tasks

    description = tasks.yaml_model_load(f"{config}.yaml") | changes
    if narrow:
        description["scales"][description["scale"]][1] = 0.25
    task = tasks.guess_model_task(description)
    kinds = {"obb": "OBB", "segment": "Segmentation", "pose": "Pose", "classify": "Classification"}
    kind = getattr(tasks, kinds.get(task, "Detection") + "Model")
    model = kind(description, ch=description.get("channels", 3), nc=len(names), verbose=False)
    model.names, model.task = dict(enumerate(names)), task
    return model


def firing_model(config, batch, share=0.02, **keywords):
    model = new_model(config, **keywords)
    branches = {name: towers for name, towers in model.model[-1].named_children() if name[-3:-1] == "cv"}
    classes = [tower[-1] for name, towers in branches.items() if name.endswith("3") for tower in towers]
    others = [tower[-1] for name, towers in branches.items() if not name.endswith("3") for tower in towers]
    convs = [each for each in others if isinstance(each, torch.nn.Conv2d)]
    return make_fire(model, batch[:, : model.yaml.get("channels", 3)], classes, convs, share)


def save(model, path, imgsz=640, **keywords):
    settings = {"imgsz": imgsz, "task": model.task}
    torch.save({"model": copy.deepcopy(model).half(), "train_args": settings}, path, **keywords)


def predictions(path, pictures, **settings):
    """Return, for each picture, rows of a box (x1 y1 x2 y2, or four corners), a score and a class."""
    from ultralytics import YOLO

    model, rows = YOLO(path), []
    for picture in pictures:
        (found,) = model.predict(picture.flip(-1).numpy(), verbose=False, max_det=10_000, **settings)
        boxes, outlines = (found.obb, found.obb.xyxyxyxy) if found.obb is not None else (found.boxes, found.boxes.xyxy)
        rows.append(torch.cat([outlines.flatten(1), boxes.conf[:, None], boxes.cls[:, None]], dim=1).clone())
    return rows


@torch.no_grad()
def families(models, batch, pictures):
    """Write each model, and return its every cell on the batch's last picture, and what `predict` finds."""
    answers = {}
    for name, settings in models.items():
        end_to_end = settings.pop("end_to_end", False)
        model = firing_model(settings.pop("config", name), batch, **settings)
        if end_to_end:
            model.end2end = True
            model.fuse(verbose=False)
        save(model, f"{name}.pt", imgsz=160)
        cells = None
        if not end_to_end and "channels" not in settings:
            cells = model.half().float()(batch[-1:])[0]
            cells = (cells[0] if isinstance(cells, tuple) else cells)[0]
        answers[name] = {"cells": cells, "found": predictions(f"{name}.pt", pictures[name])}
    return answers


def trained_files(names, batch, data, pictures):
    """Write the kinds of file that users have, and return what `predict` finds with each."""
    import dill
    from ultralytics import YOLO

    model = firing_model("yolov8n", batch, names=names)
    save(model, "given.pt", imgsz=160)
    save(model, "wide.pt", imgsz=[96, 224])
    save(model, "large.pt", imgsz=1760)
    save(model, "dill.pt", imgsz=160, pickle_module=dill)  # as 8.0 to 8.2 did wherever dill was installed

    yolo = YOLO("given.pt")
    yolo.add_callback("on_model_save", lambda trainer: shutil.copy(trainer.last, "unfinished.pt"))
    quiet = {"plots": False, "amp": False, "workers": 0, "verbose": False, "val": False}
    yolo.train(data=data, epochs=1, imgsz=128, batch=4, nbs=4, optimizer="SGD", lr0=1e-6, warmup_epochs=0, **quiet)
    shutil.copy(yolo.trainer.best, "best.pt")
    yolo.save("saved.pt")
    yolo.fuse()
    yolo.save("fused.pt")
    return {name: predictions(name, each) for name, each in pictures.items()}


def other_files(configs):
    for config in configs:
        save(new_model(config), f"{config}.pt")


def predict_files(paths, pictures, **settings):
    return {path: predictions(path, pictures, **settings) for path in paths}


def several(**questions):
    """Answer several questions in one process, which takes seconds to start."""
    return {task: globals()[task](**arguments) for task, arguments in questions.items()}


def loss(distances, classes, size, boxes, labels):
    """Return the three unweighted losses, their gradients, and which object each cell answers for."""
    from ultralytics.utils.loss import v8DetectionLoss

    model = new_model("yolov8n", names=[str(index) for index in range(classes.shape[1])])
    model.args = types.SimpleNamespace(box=1.0, cls=1.0, dfl=1.0)
    grids = [torch.zeros(len(classes), 1, size // stride, size // stride) for stride in (8, 16, 32)]
    outputs = {"boxes": distances.requires_grad_().flatten(1, 2), "scores": classes.requires_grad_(), "feats": grids}
    present = labels >= 0
    low, high = (boxes[present] / size).split(2, dim=1)
    batch = {
        "batch_idx": present.nonzero()[:, 0].float(),
        "cls": labels[present].float(),
        "bboxes": torch.cat([(low + high) / 2, high - low], dim=1),
    }
    (assigned, _, own_boxes, *_), parts, _ = v8DetectionLoss(model).get_assigned_targets_and_loss(outputs, batch)
    gradients = torch.autograd.grad(parts.sum(), [distances, classes])
    return {"parts": parts.detach(), "gradients": gradients, "assigned": assigned, "boxes": own_boxes}


def val(batch, data):
    """Label a folder's pictures with the model's own boxes, some moved and some left out, and score it on them."""
    from ultralytics import YOLO

    folder, path = Path(data).parent, "val.pt"
    save(firing_model("yolov8n", batch, names=["thing"]), path, imgsz=160)
    for found in YOLO(path).predict(folder / "images" / "val", verbose=False):
        boxes = found.boxes.xywhn * (1 + 0.03 * torch.randn(len(found), 4))
        rows = torch.cat([found.boxes.cls[:, None], boxes.clamp(0, 1)], dim=1)[torch.rand(len(found)) < 0.9]
        text = "".join(f"{index:.0f} {x} {y} {width} {height}\n" for index, x, y, width, height in rows.tolist())
        (folder / "labels" / "val" / f"{Path(found.path).stem}.txt").write_text(text)
    (folder / "labels" / "val.cache").unlink(missing_ok=True)
    box = YOLO(path).val(data=data, plots=False, workers=0, verbose=False, rect=False, conf=0.2).box
    return {"map50": float(box.map50), "map50_95": float(box.map)}


def timed_predictions(models, batch, picture, threads):
    """Answer each line of standard input, a model, its form and its cores, with the seconds of one `predict`."""
    from ultralytics import YOLO
    from ultralytics.utils import NUM_THREADS

    sys.modules["openvino_telemetry"] = None
    for config, classes in models.items():
        save(firing_model(config, batch, share=0.005, names=[str(index) for index in range(classes)]), f"{config}.pt")
    print("ready", flush=True)
    loaded, blue_first = {}, picture.flip(-1).numpy()
    for config, form, cores in map(str.split, sys.stdin):
        if (config, form) not in loaded:
            model = YOLO(f"{config}.pt")
            loaded[config, form] = model if form == "pytorch" else YOLO(model.export(**EXPORTS[form]))
        torch.set_num_threads(threads if cores == "all" else NUM_THREADS)  # its own choice leaves one core unused
        started = time.perf_counter()
        loaded[config, form].predict(blue_first, verbose=False)
        print("seconds", time.perf_counter() - started, flush=True)


def from_scratch(config, data, hours):
    """Train for a time on one thread. Small batches, each a step, give a short run as many steps as it can take."""
    from ultralytics import YOLO

    model = YOLO(f"{config}.yaml")
    model.add_callback("on_train_start", lambda trainer: torch.set_num_threads(1))
    steps = {"time": hours, "batch": 4, "nbs": 4, "warmup_epochs": 1, "close_mosaic": 0}
    model.train(data=data, **steps, val=False, plots=False, device="cpu", workers=0, project=str(Path.cwd()))
    return str(model.trainer.last), model.trainer.epoch + 1


def command_line(words):
    """What the `yolo` command does, less the import of torchvision."""
    from ultralytics.cfg import entrypoint

    entrypoint(" ".join(["yolo", *words]))


if __name__ == "__main__":
    sys.path.remove(str(Path(__file__).parent))
    import_ultralytics()
    torch.manual_seed(0)
    task, arguments = torch.load("question.pt")
    torch.save(globals()[task](**arguments), "answer.pt")
