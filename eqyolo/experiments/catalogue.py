"""Every experiment by name."""

from contextlib import suppress
from dataclasses import replace

from eqyolo.experiments import aerial, digits, looks, oriented, rotated
from eqyolo.experiments.lab import Lab, NotFinished
from eqyolo.files import claim_outputs, write_file

EXPERIMENTS = {
    "digits": digits.paper_figure,
    "readouts": digits.readouts,
    "labels": rotated.accuracy_by_labels,
    "rotated": rotated.from_scratch,
    "aerial": aerial.paper_table,
    "oriented": oriented.oriented_boxes,
    "looks": looks.cell_findings,
}


def reproduce(name: str, lab: Lab, overwrite: bool = False) -> str:
    """Run what is left of an experiment, and write its tables to NAME.md in the lab's folder.

    Args:
        name: One of `EXPERIMENTS`.
        lab: Where and how it runs.
        overwrite: Whether to replace tables that differ, such as those of fewer seeds.

    Returns:
        The tables, as Markdown.
    """

    def tables(lab: Lab) -> str:
        return "\n".join(table.markdown() for table in EXPERIMENTS[name](lab))

    path = lab.folder / f"{name}.md"
    if path.is_file() and not overwrite:  # asking again for what is already there is no error
        with suppress(NotFinished):
            if (known := tables(replace(lab, may_train=False))).encode() == path.read_bytes():
                return known
    with claim_outputs([path], inputs=lab.models, overwrite=overwrite):
        text = tables(lab)
        write_file(path, text)
    return text
