"""Views that test a saliency map: by deletion, by scrambled weights, and by turning it back."""

from collections.abc import Callable

import numpy as np

from eqyolo.explain.consistency import Consistency, rotation_consistency
from eqyolo.explain.deletion import SCORES, SHARES, Deletion, DeletionTest, area
from eqyolo.explain.randomisation import Randomisation, randomisation_check
from eqyolo.figures.blocks import Block, Legend, Thumbnail
from eqyolo.figures.chart import Chart, Series, SeriesKind
from eqyolo.figures.colours import ColourScale
from eqyolo.figures.painting import Viewport
from eqyolo.figures.sheet import Sheet
from eqyolo.figures.views.request import ViewRequest, answer_of
from eqyolo.figures.views.saliency import peak_legend

SCRAMBLED = ("trained", "head scrambled", "and the neck", "and the backbone")
DELETION_LABELS = {"score": "score", "class": "class margin, logits", "angle": "change in angle, degrees"}


def deletion(request: ViewRequest) -> Sheet:
    """Draw an output as the map's strongest parts are erased, beside random orders."""
    target, falls = request.options.target, request.options.target in SCORES

    def draw(shares: list[float], results: dict[int, list[Deletion]]) -> Sheet:
        series, arrays, facts = [], {}, []
        percent, complete = [round(100 * share) for share in shares], len(shares) == len(SHARES)
        kind: SeriesKind = "line" if complete else "line+points"
        for side, steps in results.items():
            name, by_map, at_random = (
                request.names[side],
                [each.by_map for each in steps],
                [each.at_random for each in steps],
            )
            series.append(Series(f"{name}, by the map", percent, by_map, side, kind))
            series.append(Series(f"{name}, at random", percent, at_random, side, kind, dashed=True))
            arrays[side] = {"shares": np.array(shares), "by_map": np.array(by_map), "at_random": np.array(at_random)}
            own, chance = (area(np.array(shares), np.array(curve)) for curve in (by_map, at_random))
            verdict = "beats" if (own < chance if falls else own > chance) else "does not beat"
            facts += [
                f"{name}: area {own:.2f} by the map and {chance:.2f} at random, so the map {verdict} chance."
            ] * complete
        chart = Chart(
            f"{target} at {request.layer_title()}",
            series,
            "share of the object's neighbourhood erased",
            DELETION_LABELS.get(target, f"change in {target}, pixels"),
            y_range=(0, 1) if target == "score" else None,
            x_unit="%",
        )
        notice = (
            f"If the map is right, erasing its strongest parts first makes the curve {'fall' if falls else 'rise'} "
            "sooner than chance does."
        )
        return Sheet("Deletion test", notice, [Block("", [chart])], request.by_side(arrays), facts)

    tests = {side: DeletionTest(subject, request.layer(side), target) for side, subject in request.subjects.items()}
    return request.sweep(SHARES, lambda side, share: tests[side].at(share), draw)


def randomisation(request: ViewRequest) -> Sheet:
    """Draw a map as the weights are shuffled, from the head back."""
    options = request.options
    viewports = Viewport.for_all(request.subjects, 224, options.close_up)

    def measure(side: int, report: Callable[[Randomisation, float], None]) -> Randomisation:
        subject, layer = request.subjects[side], request.layer(side)
        return randomisation_check(
            subject, layer, options.target, partial=lambda one: report(one, len(one.maps) / len(SCRAMBLED))
        )

    def draw(results: dict[int, Randomisation]) -> Sheet:
        blocks, arrays = [], {}
        for side, result in results.items():
            viewport, underlay = viewports[side], viewports[side].underlay()
            pictures = [
                viewport.tinted(each, ColourScale.tint(each, signed=options.signed), underlay) for each in result.maps
            ]
            thumbnails = [
                Thumbnail(viewport.mark_cell(picture), f"r = {alike:z.2f}")
                for picture, alike in zip(pictures, result.correlations, strict=True)
            ]
            legend = peak_legend(options.signed, "each map's own, to compare shapes") if side == max(results) else None
            title = answer_of(viewport.subject, request.names[side])
            blocks.append(Block(title, thumbnails, len(SCRAMBLED), side, SCRAMBLED, legend=legend))
            arrays[side] = {"maps": result.maps, "correlations": np.array(result.correlations)}
        notice = (
            "A map that explains the model must change when its weights are scrambled: r, "
            "its correlation with the first, should fall towards 0."
        )
        return Sheet("Scrambled weights", notice, blocks, request.by_side(arrays))

    return request.side_by_side(measure, draw)


def consistency(request: ViewRequest) -> Sheet:
    """Draw a map at 0°, the map at the present angle turned back, and their difference."""
    options, captions = request.options, ("at 0°", f"at {request.angle:g}°, turned back", "difference")
    viewports = Viewport.for_all(
        {side: each.turned(0) for side, each in request.subjects.items()}, 288, options.close_up
    )

    def draw(results: dict[int, Consistency]) -> Sheet:
        scale = ColourScale.tint(
            *(each for one in results.values() for each in (one.upright, one.turned_back)), signed=True
        )
        blocks, arrays = [], {}
        for side, result in results.items():
            maps, underlay = (
                (result.upright, result.turned_back, result.turned_back - result.upright),
                viewports[side].underlay(),
            )
            thumbnails = [
                Thumbnail(viewports[side].tinted(values, scale, underlay), caption)
                for values, caption in zip(maps, captions, strict=True)
            ]
            legend = Legend.of(scale, "activation × gradient") if side == max(results) else None
            blocks.append(
                Block(
                    f"{request.names[side]}: correlation {result.correlation:z.2f}", thumbnails, 3, side, legend=legend
                )
            )
            arrays[side] = {name: np.asarray(values) for name, values in vars(result).items()}
        notice = "A model that reasons alike at both angles leaves no colour in the difference."
        notice += " Turn the picture to see." * (request.angle % 360 == 0)
        return Sheet("Does the map turn with the picture?", notice, blocks, request.by_side(arrays))

    return request.side_by_side(
        lambda side, _: rotation_consistency(request.subjects[side], request.layer(side), options.target), draw
    )
