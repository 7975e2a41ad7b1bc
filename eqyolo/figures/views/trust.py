"""Views that test a saliency map: by deletion, by scrambled weights, and by turning it back."""

import numpy as np

from eqyolo.explain.consistency import rotation_consistency
from eqyolo.explain.deletion import deletion_curve
from eqyolo.explain.randomisation import randomisation_check
from eqyolo.explain.subject import Subject
from eqyolo.figures.colours import Scale
from eqyolo.figures.painting import Viewport
from eqyolo.figures.sheet import Block, Chart, Legend, Series, Sheet, Tile
from eqyolo.figures.views.naming import answer_of, by_model
from eqyolo.figures.views.options import ViewOptions
from eqyolo.progress import Progress, part_of

SCRAMBLED = ("trained", "head scrambled", "and the neck", "and the backbone")


def deletion(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    y_label = {"score": "score", "class": "class margin, logits"}.get(
        options.target, f"change in {options.target}, pixels"
    )
    falls = options.target in ("score", "class")
    series, arrays, facts = [], [], []
    for side, subject in enumerate(subjects):
        result = deletion_curve(subject, options.layer, options.target, progress=part_of(progress, side, len(subjects)))
        name, percent = subject.model.name, (100 * result.shares).tolist()
        series += [
            Series(f"{name}, by the map", percent, result.by_map.tolist(), side),
            Series(f"{name}, at random", percent, result.at_random.tolist(), side, dashed=True),
        ]
        arrays.append({"shares": result.shares, "by_map": result.by_map, "at_random": result.at_random})
        by_map, at_random = result.areas()
        verdict = "beats" if (by_map < at_random if falls else by_map > at_random) else "does not beat"
        facts.append(
            f"{name}: area {by_map:.2f} by the map and {at_random:.2f} at random, so the map {verdict} chance."
        )
    y_range = (0, 1) if options.target == "score" else None
    chart = Chart(
        f"{options.target} at {options.layer}",
        series,
        "% of the object's neighbourhood erased",
        y_label,
        y_range=y_range,
    )
    notice = (
        f"If the map is right, erasing its strongest parts first makes the curve {'fall' if falls else 'rise'} "
        "sooner than chance does."
    )
    return Sheet("Deletion test", notice, [Block("", [chart], 1)], by_model(subjects, arrays), facts)


def randomisation(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    blocks, arrays = [], []
    for side, viewport in enumerate(Viewport.for_all(subjects, 224, options.close_up)):
        result = randomisation_check(
            viewport.subject, options.layer, options.target, progress=part_of(progress, side, len(subjects))
        )
        scales = [Scale.shared_by(values, signed=options.signed) for values in result.maps]
        underlay = viewport.underlay()
        tiles = [
            Tile(viewport.mark_cell(viewport.heat(values, scale, underlay, smooth=True)), f"r = {alike:.2f}")
            for values, scale, alike in zip(result.maps, scales, result.correlations, strict=True)
        ]
        legend = Legend(
            scales[0].colour_map, "−peak" if options.signed else "0", "peak", "each map's own, to compare shapes"
        )
        blocks.append(
            Block(
                answer_of(viewport.subject),
                tiles,
                4,
                side,
                SCRAMBLED,
                legend=legend if side == len(subjects) - 1 else None,
            )
        )
        arrays.append({"maps": result.maps, "correlations": np.array(result.correlations)})
    notice = (
        "A map that explains the model must change when its weights are scrambled: r, "
        "its correlation with the first, should fall towards 0."
    )
    return Sheet("Scrambled weights", notice, blocks, by_model(subjects, arrays))


def consistency(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    results = []
    for subject in subjects:
        results.append(rotation_consistency(subject, options.layer, options.target))
        progress(len(results), len(subjects))
    scale = Scale.shared_by(
        *(values for result in results for values in (result.upright, result.turned_back)), signed=True
    )
    angle = subjects[0].canvas.angle
    captions = ("at 0°", f"at {angle:g}°, turned back", "difference")
    viewports = Viewport.for_all([subject.turned(0) for subject in subjects], 288, options.close_up)
    blocks, arrays = [], []
    for side, (viewport, result) in enumerate(zip(viewports, results, strict=True)):
        maps, underlay = (result.upright, result.turned_back, result.turned_back - result.upright), viewport.underlay()
        tiles = [
            Tile(viewport.heat(values, scale, underlay, smooth=True), caption)
            for values, caption in zip(maps, captions, strict=True)
        ]
        legend = scale.legend("activation × gradient") if side == len(subjects) - 1 else None
        blocks.append(
            Block(f"{viewport.subject.model.name}: correlation {result.correlation:.2f}", tiles, 3, side, legend=legend)
        )
        arrays.append(
            {"upright": result.upright, "turned_back": result.turned_back, "correlation": np.array(result.correlation)}
        )
    notice = "A model that reasons alike at both angles leaves a blank difference." + (
        " Turn the picture to see." if angle % 360 == 0 else ""
    )
    return Sheet("Does the map turn with the picture?", notice, blocks, by_model(subjects, arrays))
