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


def detector(config="yolov8n.yaml", weights=None, names=("a", "b", "c")):
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel(config, nc=len(names), verbose=False)
    model.names = dict(enumerate(names))
    if weights is not None:
        model.load_state_dict(weights | {"model.22.dfl.conv.weight": model.model[22].dfl.conv.weight})
    return model


def save(model, path, imgsz=640, **keywords):
    torch.save({"model": copy.deepcopy(model).half(), "train_args": {"imgsz": imgsz}}, path, **keywords)


def predictions(path, pictures):
    from ultralytics import YOLO

    model = YOLO(path)
    blue_first = [picture.flip(-1).numpy() for picture in pictures]
    return [model.predict(picture, verbose=False, max_det=10_000)[0].boxes.data.clone() for picture in blue_first]


@torch.no_grad()
def scales(pictures):
    """Write a random model of each scale, with norms fitted to the pictures, and return its output on them."""
    outputs = {}
    for size in "nsmlx":
        model = detector(f"yolov8{size}.yaml")
        for name, parameter in model.named_parameters():
            if parameter.ndim == 1:
                parameter.normal_(0.6 if name.endswith("weight") else 0.2, 0.15)
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        model.train()(pictures)
        torch.save({"model": model.half()}, f"{size}.pt")
        outputs[size] = model.float().eval()(pictures[:1])[0]
    return outputs


def trained_files(weights, names, data, pictures):
    """Write the kinds of file that users have, and return what `predict` finds with each."""
    import dill
    from ultralytics import YOLO

    model = detector(weights=weights, names=names)
    save(model, "given.pt", imgsz=160)
    save(model, "wide.pt", imgsz=[96, 224])
    save(model, "large.pt", imgsz=1760)
    save(model, "dill.pt", imgsz=160, pickle_module=dill)  # as 8.0 to 8.2 did wherever dill was installed

    yolo = YOLO("given.pt")
    yolo.add_callback("on_model_save", lambda trainer: shutil.copy(trainer.last, "unfinished.pt"))
    quiet = {"plots": False, "amp": False, "workers": 0, "verbose": False, "val": False}
    yolo.train(data=data, epochs=1, imgsz=128, batch=4, nbs=4, optimizer="SGD", lr0=1e-4, mosaic=0, **quiet)
    shutil.copy(yolo.trainer.best, "best.pt")
    yolo.save("saved.pt")
    yolo.fuse()
    yolo.save("fused.pt")
    return {name: predictions(name, each) for name, each in pictures.items()}


def other_files(configs):
    from ultralytics import YOLO

    for config in configs:
        save(YOLO(f"{config}.yaml").model, f"{config}.pt")

    old = YOLO("yolov8n-seg.yaml").model  # until 8.2 such a head kept a method, which pickles as a call of getattr
    old.model[-1].detect = old.model[0].forward
    save(old, "old-seg.pt")

    changes = {
        "relu": lambda layers: setattr(layers[3], "act", torch.nn.ReLU()),
        "no-shortcut": lambda layers: setattr(layers[4].m[0], "add", False),
        "rewired": lambda layers: setattr(layers[20], "f", [-1, 8]),
        "bilinear": lambda layers: setattr(layers[10], "mode", "bilinear"),
        "wide-pool": lambda layers: setattr(layers[9], "m", torch.nn.MaxPool2d(7, 1, 3)),
        "grey": lambda layers: setattr(layers[0], "conv", torch.nn.Conv2d(1, 16, 3, 2, 1, bias=False)),
    }
    standard = detector()
    for name, change in changes.items():
        changed = copy.deepcopy(standard)
        change(changed.model)
        save(changed, f"{name}.pt")
    save(standard, "standard.pt")


def loss(distances, classes, size, boxes, labels):
    """Return the three unweighted losses, their gradients, and which object each cell answers for."""
    from ultralytics.utils.loss import v8DetectionLoss

    model = detector(names=[str(index) for index in range(classes.shape[1])])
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


def val(weights, names, data, imgsz):
    from ultralytics import YOLO

    save(detector(weights=weights, names=names), "model.pt", imgsz)
    box = YOLO("model.pt").val(data=data, plots=False, workers=0, verbose=False).box
    return {"map50": float(box.map50), "map50_95": float(box.map), "ap50": box.ap50.tolist(), "ap": box.ap.tolist()}


def timed_predictions(weights, names, picture, threads):
    """Answer each line of standard input, a form of the model and its cores, with the seconds of one `predict`."""
    from ultralytics import YOLO
    from ultralytics.utils import NUM_THREADS

    sys.modules["openvino_telemetry"] = None
    save(detector(weights=weights, names=names), "model.pt")
    models, blue_first = {"pytorch": YOLO("model.pt")}, picture.flip(-1).numpy()
    for form, cores in map(str.split, sys.stdin):
        if form not in models:
            models[form] = YOLO(
                YOLO("model.pt").export(format=form, **{"simplify": False} if form == "onnx" else {}), task="detect"
            )
        torch.set_num_threads(threads if cores == "all" else NUM_THREADS)  # its own choice leaves one core unused
        started = time.perf_counter()
        models[form].predict(blue_first, verbose=False)
        print("seconds", time.perf_counter() - started, flush=True)


if __name__ == "__main__":
    sys.path.remove(str(Path(__file__).parent))
    import_ultralytics()
    torch.manual_seed(0)
    task, arguments = torch.load("question.pt")
    torch.save(globals()[task](**arguments), "answer.pt")
