"""Cases, in every format and as people save them."""

import csv
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import promptab
from promptab.errors import InputError
from promptab.inputs.project import open_project
from promptab.pipeline.loading import load_cases
from tests.support.cases import (
    CASE,
    refusal,
    use_cases,
)

FORMATS = ["json", "jsonl", "csv", "tsv", "yaml", "xlsx", "parquet"]
CLEAN = 'Id,UserMessage,ExpectedPriority\nA,"Down,\nsince ""two""",P1\nB,Café?,P3\n'
FULL = [
    {
        "Id": "007",
        "UserMessage": ' Down, since "two";\n\tcafé \u2028 😀 [[incident|P1|status page]]',
        "ExpectedCategory": "incident",
        "ExpectedPriority": "P1",
        "MustContainKeywords": ["status page"],
        "ForbiddenKeywords": ["wait, then retry", "a;b"],
        "Tags": ["sso", "api"],
        "Critical": True,
        "Team": "N/A",
        "History": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}],
        "Variables": {"plan": "1.10"},
    },
    {"Id": "B", "UserMessage": "no", "ExpectedCategory": "None", "Variables": {"seats": "3"}},
    {"Id": "C", "UserMessage": "[[bug|P2|]]", "ExpectedPriority": "P2", "Team": "web"},
]


def encode(rows, kind):
    """The bytes of a dataset, written by the library that a user would write it with."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[row.get(name) for name in names] for row in rows]
    grid = [
        names,
        *([json.dumps(c) if isinstance(c, list | dict) else c for c in r] for r in cells),
    ]
    if kind == "xlsx":
        return workbook(grid)
    if kind == "parquet":
        return parquet({name: [row.get(name) for row in rows] for name in names})
    text = io.StringIO()
    if kind == "json":
        json.dump(rows, text, indent=1, ensure_ascii=False)
    elif kind == "jsonl":
        text.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    elif kind == "yaml":
        yaml.safe_dump(rows, text)
    else:
        csv.writer(text, delimiter="\t" if kind == "tsv" else ",").writerows(grid)
    return text.getvalue().replace("\r\n", "\n").encode()


def workbook(*grids):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for grid in grids:
        sheet = book.create_sheet()
        for row in grid:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def parquet(columns, **options):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns), content, **options)
    return content.getvalue()


def read(project, content, kind="json", **experiment):
    """The cases as a run stores them."""
    use_cases(project, content, kind, **experiment)
    return list(promptab.evaluate(project.root, mock=True).rows("cases"))


def test_all_formats_give_the_same_cases_results_and_cache_hits(project, server):
    seen = []
    for kind in FORMATS:
        use_cases(project, encode(FULL, kind), kind)
        run = promptab.evaluate(project.root)
        results = run.rows("results", "case_id", "passed", "notes")
        seen.append((run.case_hashes(), list(results)))
    assert seen == [seen[0]] * len(FORMATS)
    assert [row["passed"] for row in seen[0][1]] == [True, False, True]
    sent = [body["messages"][-1]["content"] for body in server.take()]
    assert sorted(sent) == sorted(case["UserMessage"] for case in FULL)


@pytest.mark.parametrize("kind", FORMATS[:5])
def test_a_byte_order_mark_and_crlf_change_nothing(project, kind):
    clean = encode(FULL, kind)
    saved = b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n")
    assert read(project, saved, kind) == read(project, clean, kind)
    assert project.run("--mock").json["calls"] == {"sent": 0, "cached": 3}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("UserMessage", "user_message"),
        CLEAN.replace("UserMessage", "userMessage"),
        CLEAN.replace("UserMessage", " User Message ").replace("Id", "ID"),
        'Id;UserMessage;ExpectedPriority\nA;"Down,\nsince ""two""";P1\nB;Café?;P3\n',
        'Id\tUserMessage\tExpectedPriority\nA\t"Down,\nsince ""two"""\tP1\nB\tCafé?\tP3',
        'Id, UserMessage, ExpectedPriority\nA, "Down,\nsince ""two""", P1\nB, Café?, P3\n',
        "\n" + CLEAN.replace("P1\n", "P1\n\n,,\n") + " , ,\n",
        "Tickets, March\n\nExported by hand\n" + CLEAN,
        CLEAN.replace("Priority\n", "Priority,,\n").replace("P1", "P1,,"),
        CLEAN.replace("B,", "Id,UserMessage,ExpectedPriority\nB,"),
        CLEAN.replace("Id", ",Id").replace("A,", "0,A,").replace("B,", "1,B,"),
    ],
)
def test_a_table_is_read_as_the_clean_one(project, saved):
    cases = read(project, saved, "csv")
    assert cases == read(project, CLEAN, "csv")
    assert [case["message"] for case in cases] == ['Down,\nsince "two"', "Café?"]


def test_line_ends_within_a_cell_stay_where_they_are_not_the_files_own(project):
    (case,) = read(project, 'UserMessage,ExpectedPriority\n"a\r\nb",P1\n', "csv")
    assert case["message"] == "a\r\nb"


@pytest.mark.parametrize(
    ("kind", "template", "values"),
    [
        ("csv", "Id,UserMessage,ExpectedCategory\n@,@,@\n", ["007", "N/A", "None", "1.10", "null"]),
        ("yaml", "- {Id: @, UserMessage: @, ExpectedCategory: @}", ["no", "on", "1.10", "010"]),
        ("json", '[{"Id": @, "UserMessage": @, "ExpectedCategory": @}]', ["7", "1.10", "1e3"]),
    ],
)
def test_values_stay_as_typed(project, kind, template, values):
    for value in values:
        (case,) = read(project, template.replace("@", value), kind)
        assert (case["case_id"], case["message"], case["expected_category"]) == (value,) * 3


@pytest.mark.parametrize(
    ("cell", "keywords"),
    [
        ("password", ["password"]),
        ("status page; roll back", ["status page", "roll back"]),
        ("status page\r\nroll back;", ["status page", "roll back"]),
        ('["wait, then retry"]', ["wait, then retry"]),
        ([503, " a "], ["503", "a"]),
        ("", []),
    ],
)
def test_list_cells(project, cell, keywords):
    assert read(project, [CASE | {"ForbiddenKeywords": cell}])[0]["forbidden"] == keywords


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"MustContainKeywords": [""]}, "case 1 (A): MustContainKeywords has an empty item"),
        ({"MustContainKeywords": [" "]}, "case 1 (A): MustContainKeywords has an empty item"),
        ({"ForbiddenKeywords": ["\u200b"]}, "no visible character"),
        ({"ForbiddenKeywords": "password, secret"}, '["password, secret"] or password; secret'),
        ({"ForbiddenKeywords": "[a]"}, "with double quotes"),
        ({"ForbiddenKeywords": "refund|voucher"}, '["refund|voucher"] or refund; voucher'),
        ({"ForbiddenKeywords": "返金、割引"}, "one item or several?"),
        ({"ForbiddenKeywords": {"a": "b"}}, "should be a list"),
        ({"ForbidenKeywords": ["a"]}, "Did you mean ForbiddenKeywords?"),
        ({"RequiredKeywords": ["a"]}, 'unknown column "RequiredKeywords"'),
        ({"ExpectedPrority": "P1"}, "Did you mean ExpectedPriority?"),
        ({"ExpectedMood": "calm"}, 'unknown column "ExpectedMood"'),
        ({"ExpectedPriority": " ", "Gold": "P1"}, "case 1 (A): expects nothing"),
        ({"ExpectedPriority": {"a": "P1"}}, "ExpectedPriority should be one value"),
        ({"user_message": "again"}, "given twice, in two spellings"),
        ({"UserMessage": "\ud83d"}, "lone surrogate"),
        ({"\ud83d": "x"}, "lone surrogate"),
        ({"Critical": "maybe"}, 'Critical "maybe" should be true or false'),
        ({"History": [{"role": "boss", "content": "x"}]}, 'History turn 1 has the role "boss"'),
        ({"History": "earlier words"}, "History earlier words is not valid JSON"),
        ({"Variables": ["a"]}, "Variables should be an object"),
        ({"Sources": {"order": {"total": 5}}}, "Sources order should be text"),
    ],
)
def test_a_bad_case_is_refused_before_any_call(project, server, change, said):
    use_cases(project, [CASE | change])
    message = refusal(project)
    assert "cases.json" in message and said in message
    assert server.heads == []


@pytest.mark.parametrize(
    ("kind", "content", "said"),
    [
        ("json", "[]", "holds no case"),
        ("yaml", "# later\n", "holds no case"),
        ("jsonl", "\n", "holds no case"),
        ("csv", "Id,UserMessage,ExpectedPriority\n", "holds no case"),
        ("json", [CASE, CASE], "case 2: has the Id A, and so has case 1"),
        ("json", ["text"], "case 1: should be a set of keys and values"),
        ("json", CASE, "should be a list of cases"),
        ("json", [{"text": "a"}, CASE], "Yours are text"),
        ("json", '[\n{"Id": "A",},\n]', "line 2, column"),
        ("json", '[{"Id": "A", "Tags": 1, "Tags": 2}]', '"Tags" is given twice in A'),
        ("jsonl", json.dumps(CASE) + "\n\n{oops}\n", "line 3, column 2"),
        ("jsonl", '\n{"a": 1, "a": 2}', 'line 2: the key "a" is given twice'),
        ("yaml", "- Id: A\n- Id: B\n  Id: C\n", "line 2: not valid YAML (the key"),
        ("yaml", "- UserMessage: Error: it broke\n", "put quotes around"),
        ("yaml", "- !!python/name:os.getcwd ''", "not valid YAML"),
        ("yaml", "- Doc:\n    File:\xa0a.txt", "line 2: a no-break space"),
        ("yaml", "- Id: !!bool perhaps", "not valid YAML"),
        ("csv", CLEAN + "C,Down, again,P1\n", "line 5: has more cells than the header's 3"),
        ("csv", CLEAN + 'C,"Down,P1\nD,Up,P3\n', "line 5: broken quoting"),
        ("csv", CLEAN.replace("Id", "ExpectedPriority"), "two columns are named"),
        ("csv", CLEAN.replace("Priority", "Prority"), "Did you mean ExpectedPriority?"),
        ("csv", "message,label\na,b\n", '{"ExpectedCategory": "label"}'),
        ("csv", CLEAN.encode("cp1252"), "line 4: not UTF-8"),
        ("xlsx", CLEAN, "not a readable workbook"),
        ("parquet", CLEAN, "not a readable Parquet file"),
        ("xls", CLEAN, "unknown format"),
    ],
)
def test_a_bad_file_is_refused_by_name(project, kind, content, said):
    use_cases(project, content, kind)
    message = refusal(project)
    assert f"cases.{kind}" in message and said in message


@pytest.mark.parametrize("path", ["gone.csv", "x" * 300 + ".csv"], ids=["gone", "too long"])
def test_a_path_that_leads_nowhere(project, path):
    use_cases(project, [CASE], DatasetPath=path)
    assert f"{path}: " in refusal(project)


def test_ten_mistakes_come_in_one_message(project):
    mistakes = [{"Critical": "maybe"}, {"Tags": "a, b"}, {"ExpectedPriority": ""}]
    mistakes += [{"UserMessage": ""}, {"MustContainKeywords": [""]}] * 3 + [{"History": 1}]
    use_cases(project, [CASE | {"Id": f"M{n}"} | wrong for n, wrong in enumerate(mistakes)])
    message = refusal(project)
    assert [n for n in range(10) if f"(M{n})" not in message] == []


def test_a_fault_on_every_row_is_said_once(project):
    use_cases(project, "UserMessage,Label\n" + "".join(f"m{n},bug\n" for n in range(99)), "csv")
    (line,) = refusal(project).splitlines()
    assert "and 79 more: expects nothing" in line and "Experiment.Columns" in line


def test_columns_map_a_foreign_file_and_the_rest_are_kept(project):
    columns = {"UserMessage": "Text", "ExpectedPriority": "sev", "Remark": "Expected result"}
    content = "text,sev,Source,Expected result,UserMessage\nDown,P1,chat,works,theirs\n"
    (case,) = read(project, content, "csv", Columns=columns)
    assert (case["message"], case["expected_priority"]) == ("Down", "P1")
    kept = {"Source": "chat", "Remark": "works", "UserMessage (file)": "theirs"}
    assert json.loads(case["details"]) == {"other": kept}


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({"ExpectedCategory": "Prio"}, 'has no column "Prio"'),
        ({"ExpectedCategory": "Id", "Tags": "Id"}, "maps one column twice"),
        ({"ExpectedCatgory": "Id"}, "Did you mean ExpectedCategory?"),
    ],
)
def test_a_bad_mapping(project, columns, said):
    use_cases(project, CLEAN, "csv", Columns=columns)
    assert said in refusal(project)


def test_a_made_id_survives_an_inserted_row_and_a_new_label(project):
    def ids(*rows):
        content = "\n".join(["UserMessage,ExpectedPriority", *rows])
        return [case["case_id"] for case in read(project, content, "csv")]

    before = ids("one,P1", "two,P1", "two,P1")
    assert len(set(before)) == 3
    assert ids("new,P1", "one,P3", "two,P1", "two,P1")[1:] == before


def test_empty_messages_are_named_and_can_be_left_out(project):
    use_cases(project, CLEAN + "C, ,P2\nD,,P2\n", "csv")
    message = refusal(project)
    assert "2 cases with an empty message: line 5 (C), line 6 (D)" in message
    assert "Experiment.SkipEmptyMessages" in message
    project.configure(Experiment={"SkipEmptyMessages": True, "ExcludeCases": ["A"]})
    assert "leave out 3 cases: A, C, D" in project.cli("run", "--direct").out
    project.configure(Experiment={"ExcludeCases": ["Z"]})
    assert "has no case Z" in refusal(project)


def test_history_is_sent_before_the_message(project, server):
    use_cases(project, FULL[:1])
    assert project.run().code == 0
    (body,) = server.take()
    assert body["messages"] == [
        {"role": "system", "content": "Triage."},
        *FULL[0]["History"],
        {"role": "user", "content": FULL[0]["UserMessage"]},
    ]


def test_cases_may_stand_under_a_key_and_share_parts(project):
    content = "cases:\n- &a {Id: A, UserMessage: x, ExpectedPriority: P1}\n- {<<: *a, Id: B}\n"
    cases = read(project, content, "yaml")
    assert [(c["case_id"], c["expected_priority"]) for c in cases] == [("A", "P1"), ("B", "P1")]


def test_a_json_array_saved_as_json_lines(project):
    assert read(project, FULL, "jsonl") == read(project, FULL, "json")


def test_a_workbook_as_excel_saves_it(project):
    grid = [["March"], [], [None, *CASE], [None, 7.0, "a_x000D_\nb", "P1"]]
    (case,) = read(project, workbook([["Notes"]], grid), "xlsx")
    assert (case["case_id"], case["message"]) == ("7", "a\r\nb")
    use_cases(project, workbook(grid, grid), "xlsx")
    assert "Sheet1 and Sheet2 all hold cases" in refusal(project)


def test_parquet_types(project):
    columns = {
        "Id": [7.0, float("nan")],
        "UserMessage": ["café".encode(), b"b"],
        "ExpectedPriority": pa.array(["P1", "P1"]).dictionary_encode(),
        "ExpectedCategory": pa.array([0.1, None], pa.float32()),
        "Variables": pa.array([{"plan": "free"}, None], pa.map_(pa.string(), pa.string())),
        "__index_level_0__": [4, 9],
    }
    first, second = read(project, parquet(columns), "parquet")
    assert (first["case_id"], first["message"], first["expected_category"]) == ("7", "café", "0.1")
    assert json.loads(first["details"]) == {"variables": {"plan": "free"}}
    assert second["case_id"].startswith("m-") and second["expected_priority"] == "P1"


def zip_bomb():
    content = io.BytesIO()
    archive = zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("xl/sharedStrings.xml", "w") as part:
        for _ in range(257):
            part.write(b" " * 2**20)
    return content.getvalue()


def repeated_text():
    return pa.DictionaryArray.from_arrays([0] * 10_000, ["x" * 500_000])


def alias_chain(levels, width):
    lists = (f"- &a{n + 1} [{', '.join([f'*a{n}'] * width)}]\n" for n in range(levels))
    return "- &a0 [x]\n" + "".join(lists)


PAST_A_LIMIT = {
    "deep.json": (lambda: "[" * 65 + "]" * 65, "64 levels"),
    "bottomless.json": (lambda: "[" * 100_000, "64 levels"),
    "deep.jsonl": (lambda: '{"a":' * 65 + "1" + "}" * 65, "64 levels"),
    "deep.yaml": (lambda: "- " * 65 + "x", "64 levels"),
    "bottomless.yaml": (lambda: "[" * 100_000, "64 levels"),
    "deep by aliases.yaml": (lambda: alias_chain(70, 1), "64 levels"),
    "alias bomb.yaml": (lambda: alias_chain(12, 9), "expands to over"),
    "alias loop.yaml": (lambda: "&a [*a]", "expands to over"),
    "many values.json": (lambda: "[" + "{}," * 8_000_000 + "{}]", "15,000,000 values"),
    "many.json": (lambda: "[" + "0," * 1_000_000 + "0]", "1,000,000 cases"),
    "many.jsonl": (lambda: "{}\n" * 1_000_001, "1,000,000 cases"),
    "many.csv": (lambda: "UserMessage\n" + "a\n" * 1_000_001, "1,000,000 cases"),
    "many.parquet": (lambda: parquet({"Id": pa.nulls(1_000_001)}), "1,000,000 cases"),
    "zip bomb.xlsx": (zip_bomb, "unpacks to over 256 MB"),
    "repeated.parquet": (lambda: parquet({"Id": repeated_text()}), "unpacks to over 256 MB"),
    "repeated in a list.parquet": (
        lambda: parquet({"Tags": pa.ListArray.from_arrays([0, 10_000], repeated_text())}),
        "unpacks to over 256 MB",
    ),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(project, name):
    make, said = PAST_A_LIMIT[name]
    use_cases(project, make(), name.rpartition(".")[2])
    done = project.run()
    assert done.code == 2 and said in done.err


def test_an_oversized_file_is_refused(project):
    use_cases(project, "", "csv")
    with (project.root / "cases.csv").open("wb") as file:
        file.truncate(256 * 2**20 + 1)
    assert "over the limit of 256 MB" in refusal(project)


def load(folder, content, kind):
    """The cases alone, as a whole run for each example would be slow."""
    wanted = {"Experiment": {"DatasetPath": f"cases.{kind}"}}
    opened = open_project(folder, live=False, overrides=wanted)
    opened.dataset_path.write_bytes(content)
    return load_cases(opened)[1]


texts = st.text(st.sampled_from("a1é😀 \n\t\u2028,;|\"'\\#:-[]{}"), min_size=1).filter(str.strip)


@settings(max_examples=30)
@given(st.lists(st.tuples(texts, st.lists(texts, max_size=2)), min_size=1, max_size=3))
def test_any_text_comes_through_every_format(tmp_path_factory, parts):
    rows = [{"UserMessage": text, "Tags": tags, "ExpectedPriority": "P1"} for text, tags in parts]
    folder = tmp_path_factory.getbasetemp()
    loaded = [load(folder, encode(rows, kind), kind) for kind in FORMATS]
    assert len({dataset.hash for dataset in loaded}) == 1
    assert [case.message for case in loaded[0].cases] == [text for text, _ in parts]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, kind):
    whole = encode(FULL, kind)

    @settings(max_examples=60)
    @given(
        st.integers(0, len(whole)), st.integers(0, 9), st.binary(max_size=4) | texts.map(str.encode)
    )
    def damage(at, length, patch):
        try:
            assert load(tmp_path, whole[:at] + patch + whole[at + length :], kind).cases
        except InputError as error:
            assert f"cases.{kind}" in str(error)

    damage()


def test_yaml_that_a_hash_would_cut_short_is_refused(project):
    text = "- Id: é😀 # a comment\n  UserMessage: Order #123 is late\n  ExpectedPriority: P1\n"
    use_cases(project, text, "yaml")
    assert "line 2: is #123 text or a comment?" in refusal(project)


def test_a_formula_that_was_never_calculated_is_refused(project):
    book = openpyxl.Workbook()
    book.active.append(["UserMessage", "ExpectedCategory", "ExpectedPriority"])
    book.active.append(["Down", "incident", '="P"&3'])
    book.save(content := io.BytesIO())
    use_cases(project, content.getvalue(), "xlsx")
    assert "cell C2: a formula" in refusal(project)


def test_made_ids_of_equal_messages_do_not_depend_on_order(project):
    rows = ["Down,P1,free\n", "Down,P1,paid\n"]
    use_cases(project, "".join(["UserMessage,ExpectedPriority,Plan\n", *rows]), "csv")
    project.cli("freeze")
    use_cases(project, "".join(["UserMessage,ExpectedPriority,Plan\n", *rows[::-1]]), "csv")
    assert project.run().code == 0


def test_columns_that_look_like_checks_are_not_kept_without_a_word(project):
    use_cases(project, [CASE | {"MustInclude": "status"}])
    assert 'unknown column "MustInclude"' in refusal(project)
    use_cases(project, [CASE | {"Category": "incident"}])
    assert '{"ExpectedCategory": "Category"}' in project.cli("check").out


def test_a_merged_cell_counts_for_each_of_its_rows(project):
    book = openpyxl.Workbook()
    for row in [("Id", "UserMessage", "ExpectedPriority"), ("A", "Down", "P1"), ("B", "Also down")]:
        book.active.append(row)
    book.active.append(("C", "A question", "P3"))
    for cells in ("C2:C3", "A4:A5", "B4:B5", "C4:C5"):
        book.active.merge_cells(cells)
    book.save(saved := io.BytesIO())
    use_cases(project, saved.getvalue(), "xlsx")
    cases = promptab.evaluate(project.root, mock=True).rows("cases")
    assert [case["expected_priority"] for case in cases] == ["P1", "P1", "P3"]
