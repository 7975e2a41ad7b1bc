"""Use an installed eqyolo as a user would, from an empty folder: the command line, the library and the app."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

from PIL import Image

import eqyolo
from eqyolo.models.shipped import SHIPPED

COMMAND = str(Path(sys.executable).with_name("eqyolo"))
assert "site-packages" in eqyolo.__file__, eqyolo.__file__

scene = eqyolo.open_dataset("od-mnist").items[0]
Image.fromarray(scene.read()).save("digits.png")
digits = sorted(map(str, scene.labels.classes))
for name in SHIPPED:
    eqyolo.load(name)
assert sorted(found.label for found in eqyolo.load("digits-eq").detect("digits.png", angle=90, conf=0.5)) == digits

printed = subprocess.check_output(
    [COMMAND, "detect", "digits.png", "--model", "digits-yolo", "--conf", "0.5", "--json"]
)
assert sorted(found["label"] for found in json.loads(printed)[0]["detections"]) == digits
subprocess.run([COMMAND, "explain", "digits.png", "--model", "digits-eq", "--out", "why"], check=True)
subprocess.run(
    [COMMAND, "audit", "--model", "digits-eq", "--data", "od-mnist", "--limit", "2", "--step", "90", "--out", "audit"],
    check=True,
)

with subprocess.Popen([COMMAND, "app", "--port", "0"], stdout=subprocess.PIPE, text=True) as app:
    try:
        address = app.stdout.readline().strip()
        assert b'aria-label="Angle"' in urlopen(address).read()
        assert b"data" in urlopen(f"{address}/js/live/panels.js").read()
        frame = {
            "picture": "aerial",
            "crop": [0, 0, 240, 240],
            "scale": 1.7,
            "models": ["aerial-yolo", "aerial-eq"],
            "angle": 30,
        }
        answer = json.load(urlopen(Request(f"{address}/api/frame", json.dumps(frame).encode(), {"X-Visitor": "ci"})))
        assert all(side["count"] for side in answer["sides"])
    finally:
        app.terminate()
print("The installed package works.")
