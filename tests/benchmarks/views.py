"""Time the long views against an earlier checkout, and how soon the views show something.

    git worktree add ../released a2ea487
    python tests/benchmarks/views.py ../released

Each checkout runs in a process of its own with its own shipped aerial models, and they take turns view by view.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
LONG_VIEWS = ("shift", "equivariance", "average", "deletion", "circle")
SIZES = ((320, 320), (1085, 610))
SAMPLE_SCALE = 1.7  # at which the aerial sample's cars have the size that the models know
POINTER_CELLS = 30


def aerial_picture(width, height):
    """Return the middle of the enlarged aerial sample, mirrored outwards where that is too small."""
    sample = Image.open(ROOT / "assets/samples/aerial.png").convert("RGB")
    pixels = np.asarray(sample.resize([round(side * SAMPLE_SCALE) for side in sample.size], Image.Resampling.BICUBIC))
    pixels = np.pad(
        pixels, ((0, max(height - len(pixels), 0)), (0, max(width - pixels.shape[1], 0)), (0, 0)), "reflect"
    )
    top, left = (len(pixels) - height) // 2, (pixels.shape[1] - width) // 2
    return np.ascontiguousarray(pixels[top : top + height, left : left + width])


def serve(checkout, clock):
    """Answer each line of standard input, a view and a size, with its seconds in this checkout."""
    sys.path.insert(0, str(checkout))
    import eqyolo

    assert Path(eqyolo.__file__).resolve().is_relative_to(checkout.resolve())
    models = [eqyolo.load(checkout / f"assets/models/aerial-{kind}.safetensors") for kind in ("yolo", "eq")]
    eqyolo.look_inside(models, aerial_picture(96, 96), "map", scale=1)  # the imports and the runtimes
    print(0, flush=True)
    for line in sys.stdin:
        view, size = json.loads(line)
        picture, started = aerial_picture(*size), clock()
        eqyolo.look_inside(models, picture, view, scale=1)
        print(clock() - started, flush=True)


def against(released, sizes, rounds, cpu):
    sides = []
    for checkout in (released, ROOT):
        command = [sys.executable, __file__, str(checkout), "--serve", *["--cpu"] * cpu]
        sides.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
    for side in sides:
        float(side.stdout.readline())

    def seconds(side, view, size):
        print(json.dumps([view, size]), file=side.stdin, flush=True)
        return float(side.stdout.readline())

    print(f"{'seconds for both models':30}{'earlier':>9}{'now':>9}{'ratio':>8}")
    for size in sizes:
        totals = np.zeros(2)
        for view in (*LONG_VIEWS, "together"):
            pair = totals
            if view != "together":
                pair = np.median([[seconds(side, view, size) for side in sides] for _ in range(rounds)], axis=0)
                totals += pair
            print(
                f"{f'{view}, {size[0]}×{size[1]}':30}{pair[0]:9.2f}{pair[1]:9.2f}{pair[1] / pair[0]:8.2f}", flush=True
            )
    for side in sides:
        side.communicate()


class Shown(Exception):
    """Ends a view at its first sheet."""


def first_sheets(models, sizes, clock):
    from eqyolo.figures.views.catalogue import VIEWS
    from eqyolo.figures.views.draw import draw_view, subjects_for

    def stop(sheet):
        raise Shown

    for size in sizes:
        times = {}
        for view in VIEWS:
            subjects = subjects_for(models, aerial_picture(*size), angle=30, scale=1)
            for subject in subjects:  # the passes that the page's panels have made by then
                _ = subject.observation, subject.turned(0).observation
            started = clock()
            with contextlib.suppress(Shown):
                draw_view(view, subjects, partial=stop)
            times[view] = clock() - started
        listed = ", ".join(f"{view} {seconds:.2f}" for view, seconds in times.items())
        print(f"\nSeconds to the first sheet at {size[0]}×{size[1]}, turned by 30°: {listed}")


def pointer(name, models, picture, clock):
    """Move the pointer along the picture's middle row, from cell to cell."""
    from dataclasses import replace

    from eqyolo.explain.subject import SelectedCell
    from eqyolo.figures.overlay import grad_cam_overlays
    from eqyolo.figures.views.draw import subjects_for

    subjects, (height, width) = subjects_for(models, picture, scale=1), picture.shape[:2]
    started = clock()
    for step in range(POINTER_CELLS):
        cell = SelectedCell((width / 3 + 8 * step) % width, height / 2, 8)
        grad_cam_overlays([replace(subject, selection=cell) for subject in subjects])
    print(f"Grad-CAM under the pointer, {name}: {POINTER_CELLS / (clock() - started):.1f} cells a second")


def strips(model, clock):
    import eqyolo

    for length in (2_000, 20_000):
        picture, started = aerial_picture(length, 8), clock()
        eqyolo.look_inside(model, picture, angle=45, scale=1)
        print(f"The saliency sheet of {length:,}×8 pixels at 45°: {clock() - started:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("released", type=Path, nargs="?", help="the earlier checkout; without one, no comparison")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--small", action="store_true", help="leave out the large picture")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a busy machine")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    clock, sizes = time.process_time if arguments.cpu else time.perf_counter, SIZES[:1] if arguments.small else SIZES
    if arguments.serve:
        return serve(arguments.released, clock)
    if arguments.released:
        against(arguments.released, sizes, arguments.rounds, arguments.cpu)

    import eqyolo

    aerial, digits = ([eqyolo.load(f"{task}-{kind}") for kind in ("yolo", "eq")] for task in ("aerial", "digits"))
    for models in (aerial, digits):
        eqyolo.look_inside(models, aerial_picture(96, 96), "map", scale=1)
    first_sheets(aerial, sizes, clock)
    print()
    pointer("digits", digits, eqyolo.open_dataset("od-mnist").items[0].read(), clock)
    pointer("the aerial sample", aerial, aerial_picture(886, 592), clock)
    strips(aerial[1], clock)


if __name__ == "__main__":
    main()
