"""Use an installed eqyolo as a user would, from an empty folder: the command line, the library and the app."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

from gradio_client import Client, handle_file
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
subprocess.run([COMMAND, "train", "--arch", "eq", "--data", "od-mnist", "--steps", "1", "--out", "new"], check=True)

with subprocess.Popen([COMMAND, "app", "--port", "0"], stdout=subprocess.PIPE, text=True) as app:
    try:
        address = app.stdout.readline().strip()
        assert b"view_changed" in urlopen(address).read()  # the viewer's script was packaged
        answer = Client(address, verbose=False).predict(handle_file("digits.png"), "digits-eq", 90, api_name="/detect")
        assert sorted(found["label"] for found in answer["detections"] if found["score"] > 0.5) == digits
    finally:
        app.terminate()
print("The installed package works.")
