"""Runs in Ultralytics' environment, as `ultralytics_side.py` does: has it export ONNX files, and predict with them."""

import shutil
import sys
from pathlib import Path

import torch
from ultralytics_side import firing_model, import_ultralytics, predictions, save


class ExportableNms(torch.autograd.Function):
    """Stands in for torchvision's `nms`, and exports as it does: to ONNX's own operator."""

    @staticmethod
    def forward(_, boxes, scores, iou):
        from ultralytics.utils.nms import TorchNMS

        return TorchNMS.nms(boxes, scores, iou)

    @staticmethod
    def symbolic(graph, boxes, scores, iou):
        def constant(value):
            return graph.op("Constant", value_t=torch.tensor(value))

        batched = graph.op("Unsqueeze", boxes, constant([0])), graph.op("Unsqueeze", scores, constant([0, 1]))
        picks = graph.op("NonMaxSuppression", *batched, constant([10**6]), constant([iou]))
        return graph.op("Gather", picks, constant(2), axis_i=1)


def exports(files, batch, pictures):
    from ultralytics import YOLO

    ops = sys.modules["torchvision.ops"] = sys.modules["torchvision"].ops
    plain, found = ops.nms, {}
    for name, (config, settings) in files.items():
        if not Path(f"{config}.pt").exists():
            save(firing_model(config, batch), f"{config}.pt", imgsz=160)
        ops.nms = ExportableNms.apply
        shutil.move(YOLO(f"{config}.pt").export(format="onnx", **{"simplify": False} | settings), f"{name}.onnx")
        ops.nms = plain
        found[name] = predictions(f"{name}.onnx", pictures, imgsz=160)  # which only a dynamic file heeds
    return found


if __name__ == "__main__":
    sys.path.remove(str(Path(__file__).parent))
    import_ultralytics()
    torch.manual_seed(0)
    task, arguments = torch.load("question.pt")
    torch.save(globals()[task](**arguments), "answer.pt")
