"""`eqyolo audit`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from eqyolo.audit.settings import AuditSettings, Grouping
from eqyolo.cli import options
from eqyolo.cli.console import progress_bar
from eqyolo.errors import EqyoloError
from eqyolo.progress import printable, say


def audit(
    model: Annotated[list[str], Option(metavar="M", help=f"{options.MODEL_HELP} Repeatable.")],
    data: Annotated[str, Option("--data", metavar="DATA", help=f"{options.DATA_HELP} Or a folder with no labels.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for report.html, audit.json and audit.csv.")],
    split: options.Split = None,
    step: Annotated[float, Option(metavar="DEG", help="Degrees between angles.")] = AuditSettings.step,
    limit: Annotated[int | None, Option(metavar="N", help="Audit a seeded sample of this many pictures.")] = None,
    seed: Annotated[int, Option(help="Of the sample and the bootstrap.")] = AuditSettings.seed,
    scale: options.Scale = None,
    conf: options.Conf = AuditSettings.conf,
    iou: options.Iou = None,
    renames: options.Renames = None,
    class_map: options.ClassMap = None,
    value_range: options.Range = None,
    exif_labels: options.ExifLabels = None,
    group: Annotated[
        Grouping, Option(help="Which pictures are one sequence: by content, none, by name, or by folder.")
    ] = AuditSettings.group,
    remedies: Annotated[bool, Option(help="Also try test-time rotation.")] = AuditSettings.remedies,
    fail_under: Annotated[
        float | None, Option(metavar="MAP50", help="Exit with 1 if a model's mAP50 at its worst angle is under this.")
    ] = None,
    device: options.Device = "cpu",
    overwrite: options.Overwrite = False,
) -> None:
    """Find at which angles models fail, on which objects, why, and what helps. After a kill, it resumes."""
    settings = AuditSettings(
        step=step,
        limit=limit,
        seed=seed,
        scale=scale,
        conf=conf,
        iou=iou,
        renames=options.pairs(renames, "--map"),
        group=group,
        remedies=remedies,
        class_map=options.pairs(class_map, "--class-map"),
        value_range=options.value_range(value_range),
        exif_labels=exif_labels,
    )
    if fail_under is not None and not 0 <= fail_under <= 1:
        raise EqyoloError(f"--fail-under takes an mAP50 between 0 and 1, not {fail_under:g}.")
    import eqyolo
    from eqyolo.audit import run
    from eqyolo.audit.verdict.findings import worst_under
    from eqyolo.inference.runtime import torch_device
    from eqyolo.progress import silent
    from eqyolo.replicas import join_replicas

    with join_replicas() as replicas, progress_bar("Auditing, in passes") as bar:
        if replicas.leads:
            run.check_out(out, overwrite)  # before a large data set is opened
        models = [eqyolo.load(source, str(replicas.device(torch_device(device)))) for source in model]
        dataset = eqyolo.open_dataset(data, split, settings.class_map, settings.value_range, exif_labels)
        progress = bar if replicas.leads else silent
        result = run.audit(models, dataset, out, settings, overwrite=overwrite, progress=progress, say=say)
    if not replicas.leads:
        return  # torchrun stops all replicas when one fails, so only the leader may, once it has spoken
    for sentence in result.verdict:
        print(printable(sentence))
    say(f"Wrote {result.report}, with audit.json and audit.csv beside it.")
    if fail_under is None:
        return
    failures = [worst_under(one, fail_under) for one in result.models]
    for one, at in zip(result.models, failures, strict=True):
        if at:
            say(f"{one.name} fails: mAP50 {at.overall.ap50.value:.3f} at {at.trial.angle:g}° is under {fail_under:g}.")
        elif one.swing.worst < fail_under:
            say(
                f"{one.name} passes, though its mAP50 at {one.swing.worst_angle:g}° is {one.swing.worst:.3f}: it sees "
                "enough of the objects there, and a box-only label is a guess at that angle."
            )
    if any(failures):
        raise Exit(1)
