"""`python -m eqyolo`, which is also how `torchrun -m eqyolo` starts each process."""

from eqyolo.cli import main

main()
