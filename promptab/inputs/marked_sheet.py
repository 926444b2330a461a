"""Reading the marks from a sheet, as people save it."""

import codecs
from pathlib import Path

from promptab.errors import InputError, Problems
from promptab.inputs.cases.columns import Columns
from promptab.inputs.cases.dataset_file import DatasetFile
from promptab.inputs.cases.formats import delimited, workbook
from promptab.inputs.cells import as_text, is_blank
from promptab.inputs.files import MAX_DOCUMENT_BYTES, WorkTree
from promptab.text import excerpt, fold, squash

ID, MARK = "Id", "Mark"
_YES = "yes y true t 1 1.0 pass passed ok correct right + ✓ ✔ ✅ ☑ √ 👍 ja oui sí si wahr vrai"
_NO = "no n false f 0 0.0 fail failed incorrect wrong ✗ ✘ ❌ ☐ 👎 nein non falsch faux"
_MARKS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
# A crossed box to some, and the opposite of a tick to others.
_CROSSES = {"x", "\u00d7"}


class _AnyEncoding(WorkTree):
    def read_text(self, path: Path, limit: int = MAX_DOCUMENT_BYTES) -> str:
        """Only ids and marks are read, so the other cells may be in any code page."""
        content = self.read_bytes(path, limit)
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return content.decode("utf-16" if is_wide else "utf-8-sig", "replace")


class _SheetColumns(Columns):
    def __init__(self) -> None:
        self.positions = []

    def standard_name(self, written: str) -> str | None:
        return {"id": ID, "mark": MARK}.get(squash(written))

    def is_distinctive(self, written: str) -> bool:
        return bool(self.standard_name(written))


def read_marks(path: Path, ids: set[str]) -> dict[str, bool]:
    """Return the marks by id. A blank is no mark."""
    file = DatasetFile(_AnyEncoding(), path, _SheetColumns(), Problems())
    cells = _marked_cells(file, ids)
    said = {_MARKS[word] for _, _, word in cells if word in _MARKS}
    crosses = [place for place, _, word in cells if word in _CROSSES]
    if crosses and len(said) != 1:
        file.problems.append(
            f'{file.name}, {crosses[0]}: "x" may mean yes or no here. Write yes or no in its '
            "place, and in the other rows: a blank is no mark."
        )
    meanings = _MARKS | dict.fromkeys(_CROSSES, True not in said)
    marks: dict[str, bool] = {}
    for place, name, word in cells:
        if word not in meanings:
            problem = f'"{excerpt(word)}" is no mark. Write yes or no, or leave it blank'
        elif marks.setdefault(name, meanings[word]) != meanings[word]:
            problem = f"{name} is marked both yes and no. Keep one"
        else:
            continue
        file.problems.append(f"{file.name}, {place}: {problem}.")
    file.problems.raise_any()
    if not marks:
        raise InputError(f"{file.name}: no row is marked. Write yes or no in the column {MARK}.")
    return marks


def _marked_cells(file: DatasetFile, ids: set[str]) -> list[tuple[str, str, str]]:
    """Return the place, the id and the mark of each row that has a mark."""
    suffix, cells = file.path.suffix.lower(), []
    if suffix not in (".csv", ".tsv", ".txt", ".xlsx"):
        raise InputError(f"{file.name}: unknown format. Save it as .xlsx or .csv.")
    for place, written in (workbook if suffix == ".xlsx" else delimited).read(file):
        row = {file.columns.standard_name(name): cell for name, cell in written.items()}
        if missing := [name for name in (ID, MARK) if name not in row]:
            raise InputError(f"{file.name}: has no column {missing[0]}. Keep that heading.")
        name, word = fold(as_text(row[ID])), fold(as_text(row[MARK])).strip(".!'\ufe0f")
        if is_blank(row[MARK]) or not (name in ids or word in _MARKS or word in _CROSSES):
            continue
        if name in ids:
            cells.append((place, name, word))
        elif name:
            file.problems.append(
                f'{file.name}, {place}: "{excerpt(name)}" is on no sheet that was drawn here. '
                "Restore the Id, or get the project's .marks.json from where the sheet was drawn."
            )
        else:
            file.problems.append(f"{file.name}, {place}: has a mark but no {ID}. Restore it.")
    return cells
