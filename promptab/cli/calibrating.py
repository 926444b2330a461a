"""Checking the judge against people's marks."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from promptab.cli.app import EVALUATE, Config, app, print_stderr, print_stdout


@app.command(group=EVALUATE, sort_key=8)
def calibrate(
    file: Path | None = None,
    /,
    *,
    config: Config = None,
    sample: int | None = None,
    output: Path | None = None,
    variant: str | None = None,
    seed: int | None = None,
    json: bool = False,
) -> None:
    """Check the judge against people: write a sheet of answers to mark, or read one back.

    Example: promptab calibrate --sample 100 --output marks.xlsx

    Args:
        file: A marked sheet. Without it, the marks that are stored are reported.
        sample: Draw this many answers at random, without their verdicts.
        output: The sheet to write, as .xlsx or .csv. It must not exist.
        variant: Draw from this variant. By default, from the last run's winner.
        seed: Make the draw repeatable.
        json: Print the result as JSON.
    """
    from json import dumps

    from promptab.errors import InputError
    from promptab.inputs.files import shown
    from promptab.inputs.project import open_project
    from promptab.pipeline import calibration
    from promptab.reports import judge, terminal
    from promptab.store.marks import marks_path
    from promptab.text import counted

    is_drawing = (sample, output, variant, seed) != (None,) * 4
    if is_drawing and (file or sample is None or output is None):
        raise InputError("Give --sample N with --output FILE to write a sheet, or a FILE to read.")
    stored = shown(marks_path(open_project(config, live=False)))
    if sample is not None and output:
        with redirect_stdout(sys.stderr):
            drawn = calibration.write_sample(config, sample, output, variant, seed)
        print_stdout(
            dumps({"file": str(output), **drawn._asdict()})
            if json
            else f"Wrote {counted(drawn.answers, 'answer')} of {drawn.variant} to {output}, in "
            f"{counted(drawn.rows, 'row')}.\nHave people answer each row's Question with yes or no "
            f"under Mark, from the top down.\nThen run `promptab calibrate {output}`. "
            f"Keep {stored}, which records the draw."
        )
        return
    with redirect_stdout(sys.stderr):
        found = calibration.calibrate(config, file)
    if file:
        print_stderr(f"The marks are stored in {stored}. Commit it.")
    if json:
        print(found.model_dump_json(indent=2, ensure_ascii=True))
    else:
        terminal.show(judge.calibration_blocks(found), sys.stdout)
