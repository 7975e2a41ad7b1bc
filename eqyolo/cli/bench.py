"""`eqyolo bench`."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

from eqyolo.cli import options
from eqyolo.cli.console import print_json, print_table
from eqyolo.explain.names import check_names
from eqyolo.progress import say
from eqyolo.training.allocator import keep_freed_memory

# Training retunes malloc, so it goes last.
PARTS = ("network", "detect", "saliency", "audit", "layers", "models", "views", "commands", "page", "train")


def bench(
    only: Annotated[list[str] | None, Option(help=f"Repeatable: {', '.join(PARTS)}. Default: all.")] = None,
    model: Annotated[
        list[str] | None, Option(metavar="M", help="Time your own too, in models, views and commands. Repeatable.")
    ] = None,
    rounds: Annotated[int, Option(min=1, help="More rounds give steadier figures.")] = 15,
    json: options.Json = False,
) -> None:
    """Time the networks, each kind of model, each view and each command on this machine."""
    check_names("benchmark", only or (), PARTS)
    import torch

    import eqyolo
    from eqyolo.bench.comparisons import COMPARISONS
    from eqyolo.bench.survey import SIZES, SURVEYS
    from eqyolo.explain.costs import layer_costs

    given = [eqyolo.load(source) for source in model or ()]  # a wrong name must not wait until the end
    comparisons: list[dict[str, Any]] = []
    timings: list[dict[str, Any]] = []
    layers = {}
    for part in only or PARTS:
        say(f"Timing {part}, with {torch.get_num_threads()} threads…")
        if part == "layers":
            models = [eqyolo.load(name) for name in ("aerial-yolo", "aerial-eq", "aerial-eq-fast")]
            layers = dict(zip((each.name for each in models), layer_costs(models, rounds), strict=True))
        elif part in SURVEYS:
            timings += map(asdict, SURVEYS[part](rounds, given))
        else:
            if part == "train":
                keep_freed_memory()
            comparisons += map(asdict, COMPARISONS[part](rounds))
    if json:
        print_json(
            {
                "version": 1,
                "comparisons": comparisons,
                "timings": timings,
                "layers": {name: list(map(asdict, costs)) for name, costs in layers.items()},
            }
        )
        return
    if comparisons:
        rows = [
            (
                row["what"],
                f"{row['milliseconds']:.1f}",
                row["against"],
                f"{row['against_milliseconds']:.1f}",
                f"{row['ratio']:.2f}×",
            )
            for row in comparisons
        ]
        print_table(("what", "ms", "against", "ms", "ratio"), rows)
    if timings:
        print()
        headings = ("what", "interface", *(f"seconds at {width}×{height}" for width, height in SIZES))
        print_table(headings, [list(row.values()) for row in timings])
    for name, costs in layers.items():
        figures = [(cost.layer, cost.milliseconds, cost.flops, cost.parameters) for cost in costs]
        total: Any = ("all", *map(sum, list(zip(*figures, strict=True))[1:]))
        lines = [(layer, f"{taken:.2f}", flops / 1e9, f"{count:,}") for layer, taken, flops, count in [*figures, total]]
        print()
        print_table(("layer", "ms", "GFLOP", "parameters"), lines, f"{name}, in PyTorch")
