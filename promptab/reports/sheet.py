"""The sheet that people mark. It shows what the judge saw, and a spreadsheet keeps it as text."""

import csv
import io
import json
import re
from collections.abc import Mapping
from typing import Any

from promptab.inputs.marked_sheet import ID, MARK
from promptab.reports.wording import value_text
from promptab.scoring.check import Judged
from promptab.text import displayable

SUFFIXES = (".xlsx", ".csv")
# Excel's cell holds 32,767 UTF-16 units, and a character may take two.
LONGEST_CELL = 16_000
_TITLES = {
    "conversation": "Conversation",
    "variables": "Variables",
    "sources": "Sources",
    "reference": "Reference",
    "answer": "Answer",
    "tool_calls": "Tool calls",
}
# What a spreadsheet would take for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"(?i)\s*([\W\d]|(true|false)\s*$"
    r"|(jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])[a-z]*\W*\d[\W\d]*$)"
)
# Where another separator is usual, a CSV file's cells are split at these too.
_FORMULA_WITHIN = re.compile(r'(?<=[;\t\n])(?="*[=+@-])')


def sheet_of(rows: Mapping[str, Judged], suffix: str) -> bytes:
    shown = [_cells(judged) for judged in rows.values()]
    columns = {ID: list(rows)}
    for title in [*_TITLES.values(), "Question"]:
        texts = [displayable(cells.get(title, "")) for cells in shown]
        for part, start in enumerate(range(0, max(map(len, texts)), LONGEST_CELL), 1):
            name = f"{title} (part {part})" if start else title
            columns[name] = [text[start : start + LONGEST_CELL] for text in texts]
    columns[MARK] = [""] * len(rows)
    table = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    return _workbook(table) if suffix == ".xlsx" else _csv(table)


def record_of(judged: Judged) -> dict[str, Any]:
    """The data that the judge gets with a question."""
    record: dict[str, Any] = json.loads(judged.question.turns[-1][1])
    return record


def _cells(judged: Judged) -> dict[str, str]:
    record = record_of(judged)
    turns = record["conversation"]
    record["conversation"] = "\n\n".join(
        (f"{turn['role']}: " if len(turns) > 1 else "")
        + as_cell(turn.get("content") or turn.get("tool_calls"))
        for turn in turns
    )
    return {title: as_cell(record.get(key)) for key, title in _TITLES.items()} | {
        "Question": judged.text
    }


def as_cell(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}: {value_text(item)}" for name, item in value.items())
    return "" if value is None else value_text(value)


def _csv(table: list[list[str]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    for row in table:
        cells = (_FORMULA_WITHIN.sub(" ", cell) for cell in row[1:])
        writer.writerow([row[0], *(f"'{c}" if _NOT_TEXT.match(c) else c for c in cells)])
    # Without the byte order mark, Excel reads it in the machine's own code page.
    return text.getvalue().encode("utf-8-sig")


def _workbook(table: list[list[str]]) -> bytes:
    import openpyxl
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = openpyxl.Workbook()
    sheet, wrapped = book.worksheets[0], Alignment(wrap_text=True, vertical="top")
    for number, row in enumerate(table, 1):
        for column, text in enumerate(row, 1):
            # Excel reads _x0041_ as the escape of a character.
            cell = sheet.cell(number, column, re.sub("_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", text))
            cell.alignment, cell.font = wrapped, Font(bold=number == 1)
            if text:
                cell.data_type, cell.quotePrefix = "s", True
    for column, title in enumerate(table[0], 1):
        width = 14 if title in (ID, MARK) else 45
        sheet.column_dimensions[get_column_letter(column)].width = width
    last = get_column_letter(len(table[0]))
    sheet.add_data_validation(
        DataValidation("list", '"yes,no"', allowBlank=True, sqref=f"{last}2:{last}{len(table)}")
    )
    sheet.title, sheet.freeze_panes = "Marks", "A2"
    book.save(content := io.BytesIO())
    return content.getvalue()
