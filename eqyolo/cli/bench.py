"""`eqyolo bench`."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

from eqyolo.cli import options
from eqyolo.cli.console import print_json, print_table, say
from eqyolo.explain.names import check_names

PARTS = ("network", "detect", "saliency", "audit", "layers", "train")  # training retunes malloc, so it goes last


def bench(
    only: Annotated[list[str] | None, Option(help=f"Repeatable: {', '.join(PARTS)}. Default: all.")] = None,
    rounds: Annotated[int, Option(min=1, help="More rounds give steadier figures.")] = 15,
    json: options.Json = False,
) -> None:
    """Measure the shipped models' speed on this machine, at 640 px, and what each layer costs."""
    check_names("benchmark", only or (), PARTS)
    import torch

    import eqyolo
    from eqyolo.bench.comparisons import COMPARISONS
    from eqyolo.explain.costs import layer_costs

    comparisons: list[dict[str, Any]] = []
    layers = {}
    for part in only or PARTS:
        say(f"Timing {part}, with {torch.get_num_threads()} threads…")
        if part == "layers":
            models = [eqyolo.load(name) for name in ("aerial-yolo", "aerial-eq")]
            layers = dict(zip((model.name for model in models), layer_costs(models, rounds), strict=True))
        else:
            comparisons += map(asdict, COMPARISONS[part](rounds))
    if json:
        print_json(
            {
                "version": 1,
                "comparisons": comparisons,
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
    for name, costs in layers.items():
        figures = [(cost.layer, cost.milliseconds, cost.flops, cost.parameters) for cost in costs]
        total: Any = ("all", *map(sum, list(zip(*figures, strict=True))[1:]))
        lines = [(layer, f"{taken:.2f}", flops / 1e9, f"{count:,}") for layer, taken, flops, count in [*figures, total]]
        print()
        print_table(("layer", "ms", "GFLOP", "parameters"), lines, f"{name}, in PyTorch")
