import csv
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxera.data.tables import read_table, write_csv
from jaxera.errors import InputError

CLEAN = "name,size,y\nN/A,1.5,yes\nbig dog,2,no\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Sales by y\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "inputs,,outputs\n" + CLEAN,
    "empty rows": CLEAN.replace("yes\n", "yes\n\n  \n") + ",,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "quoted tabs": '\ufeff"name"\t"size"\t"y"\n"N/A"\t1.5\tyes\n"big dog"\t2\t"no"',
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "a.CSV").write_bytes(text.encode())
    assert read_table(path, ["Y"]).to_dict("list") == {
        "name": ["N/A", "big dog"],
        "size": ["1.5", "2"],
        "y": ["yes", "no"],
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"x,y\n", "no rows"),
        ("a.csv", b"x,y\n1,2\n1,5,2\n", "row 3 has 3 cells"),
        ("a.csv", b"x,z,y\n1,2,3\n1,5\n", "row 3 has 2 cells"),
        ("a.csv", b'x,y\n1,2\n"1,2\n3,4\n', "line 3: a quotation mark"),
        ("a.csv", b"x,y,y\n1,2,3\n", "2 columns named 'y'"),
        ("a.csv", bytes(range(256)), "not text in UTF-8, UTF-16 or Windows-1252"),
        ("a.csv", b"5.1,red,no\n4.9,red,yes\n4.7,blue,no\n", "header .* seems to be missing"),
        ("a.jsonl", b'{"y": 1}\n{"y": \n', "line 2"),
        ("a.parquet", b"x,y", "damaged"),
        ("a.xlsx", b"x,y", "damaged"),
    ],
)
def test_a_broken_file_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, ["y"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["Besançon", "Tromsø", "5 €", "µg/m³", "“it’s”", "é"])
def test_each_encoding_of_a_spreadsheet_gives_the_same_text(tmp_path, word, encoding):
    (path := tmp_path / "a.txt").write_bytes(f"{word}\ty\r\n{word}!\t1\r\n".encode(encoding))
    assert read_table(path, ["y"]).to_dict("list") == {word: [f"{word}!"], "y": ["1"]}


@pytest.mark.parametrize(
    "header", ["0,1,2", "country,2019,2020", "400.5,410,y", "a,b,y"], ids=lambda header: header
)
def test_a_header_may_hold_numbers(tmp_path, header):
    (path := tmp_path / "a.csv").write_text(f"{header}\n" + "7,3.5,1\n8,2.5,0\n" * 3)
    assert list(read_table(path, ["y"])) == header.split(",")


def test_columns_may_be_lined_up_with_spaces(tmp_path):
    (path := tmp_path / "a.data").write_text(" 0.5  18 1\n10.25  7 0 \n")
    frame = read_table(path, ["3"], header=False)
    assert frame.to_dict("list") == {"1": ["0.5", "10.25"], "2": ["18", "7"], "3": ["1", "0"]}


def test_a_name_that_repeats_gets_its_place(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,x,y\n1,2,3\n")
    assert list(read_table(path, ["y"])) == ["x (column 1)", "x (column 2)", "y"]


def test_a_row_of_data_is_never_taken_for_the_header(tmp_path):
    (path := tmp_path / "a.csv").write_text(CLEAN)
    assert list(read_table(path, ["yes"])) == ["name", "size", "y"]


def test_the_sheet_with_the_target_is_read(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"about": ["notes"]}).to_excel(book, sheet_name="Cover", index=False)
        pd.DataFrame({"x": [1.5], "y": [2]}).to_excel(book, sheet_name="Data", index=False)
    frame = read_table(path, ["y"])
    assert (frame.loc[2].tolist(), frame.attrs["layout"]) == (["1.5", "2"], "sheet 'Data'")


CELLS = st.text('ab,;"\n é', min_size=1).map(lambda text: f"<{text}>")


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1), st.sampled_from(",;\t"))
def test_what_a_spreadsheet_writes_comes_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("x", "y"), *rows])
    assert list(read_table(path, ["y"]).itertuples(index=False)) == rows


def test_written_text_is_never_a_formula(tmp_path):
    texts = ["=1+1", " @x", "-a", "+1+1", "a\r=b", "-1.5", "plain"]
    write_csv(pd.DataFrame({"=name": texts, "number": -2}), path := tmp_path / "a.csv")
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "number"]
    assert [row[0] for row in rows] == ["'=1+1", "' @x", "'-a", "'+1+1", "a\n=b", "-1.5", "plain"]
    assert {row[1] for row in rows} == {"-2"}


@given(
    st.lists(st.lists(st.sampled_from(["", " ", "1", " é ", "NA", "\\"]), max_size=3), max_size=4),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([[], ["title"], ["", "title", ""]]),
    st.booleans(),
)
@settings(max_examples=200)
def test_arrow_reads_what_the_csv_module_does(tmp_path_factory, rows, end, above, header):
    path = tmp_path_factory.mktemp("regular") / "table.csv"
    path.write_text(end.join([*above, "a,b,c", "1,2,3", *map(",".join, rows)]), "utf-8", newline="")

    def read():
        try:
            return read_table(path, ["a"], header=header).to_dict("split")
        except InputError as error:
            return str(error)

    quickly = read()
    with mock.patch("jaxera.data.tables.cells.regular_body", lambda *_: None):
        assert quickly == read()
