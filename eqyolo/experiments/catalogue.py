"""Every experiment by name."""

from eqyolo.experiments import aerial, digits, looks, oriented
from eqyolo.experiments.lab import Lab
from eqyolo.files import write_file

EXPERIMENTS = {
    "digits": digits.paper_figure,
    "readouts": digits.readouts,
    "labels": digits.label_counts,
    "aerial": aerial.paper_table,
    "oriented": oriented.oriented_boxes,
    "looks": looks.cell_findings,
}


def reproduce(name: str, lab: Lab) -> str:
    """Run what is left of an experiment, write its tables to NAME.md in the lab's folder, and return them."""
    tables = "\n".join(table.markdown() for table in EXPERIMENTS[name](lab))
    write_file(lab.folder / f"{name}.md", tables)
    return tables
