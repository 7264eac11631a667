import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell.errors import InputError
from stepwell.spreadsheets import csv_chunks
from stepwell.tables import find_column, need_column, read_table

CLEAN = "file,label\na.png,NA\nb c.png,007\n"


def opened(folder, content, roles=("file", "label")):
    path = folder / "t.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, roles)


def pairs(table):
    file, label = (need_column(table.header, role, table.name) for role in ("file", "label"))
    return [(cells[file], cells[label]) for _, cells in table.rows()]


def scores(folder, cells, separator=";"):
    text = f"file{separator}score\n" + "".join(f'x{separator}"{cell}"\n' for cell in cells)
    return list(opened(folder, text, ("file", "score")).numbers(1))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n  \n,\n"),
        CLEAN.replace("NA", "NA\0\0"),
        "\ufeff" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"Pets", sorted; 2024\n\nFile:,pets.xlsx\n' + CLEAN,
        CLEAN.replace("file,label", " File Name ,CLASS"),
        '"label";"notes, if any";"image_path"\n"NA";"a;\nb";"a.png"\n007;;b c.png',
        '"file"\t"label"\n"1"\t"a.png"\t"NA"\n"2"\t"b c.png"\t"007"\n',
        '"file" "label"\n"1" "a.png" "NA"\n"2" "b c.png" "007"\n',
        "file,label\na.png,NA\nfile,label\nb c.png,007\n",
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, text):
    assert pairs(opened(tmp_path, text)) == [("a.png", "NA"), ("b c.png", "007")]


@pytest.mark.parametrize(
    "texts", [['"It opens', "goes on", 'and ends"'], ['"So" it is', '"Ok'], ['"A', 'b"', "c", "d"]]
)
def test_quotation_marks_in_a_tsv_without_quoting_are_text(tmp_path, texts):
    content = "text\tlabel\n" + "".join(f"{text}\t{n % 2}\n" for n, text in enumerate(texts))
    assert [cells[0] for _, cells in opened(tmp_path, content, ("text", "label")).rows()] == texts


def test_rows_are_numbered_as_an_editor_shows_them(tmp_path):
    table = opened(tmp_path, 'Title\nfile,label\n\na,"two\nlines"\nb\n')
    assert list(table.rows()) == [(4, ["a", "two\nlines"]), (6, ["b", ""])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv is empty"),
        (CLEAN.encode("utf-16"), "t.csv is not UTF-8"),
        ((CLEAN * 999 + "c.png,café").encode("cp1252"), "t.csv is not UTF-8"),
        ("a.png,cat\nb.png,dog\n", "t.csv has no file column among “a.png”, “cat”"),
        ("file,label,Label\n", "each of “label”, “Label” could be the label column"),
        (CLEAN + "c.png,tench, Tinca tinca\n", "t.csv, row 4: it has 3 cells"),
        (CLEAN + '"c,NA\nd,007\ne",NA\n', "t.csv, row 4: .* takes in all the rows up to 6"),
        ("file,label\n1,0,5\n2,0,7\n", "t.csv, row 2: it has 3 cells"),
        (CLEAN + 'c.png,"cat\nd.png,dog\n', "t.csv, row 4: its quotes do not pair up"),
    ],
)
def test_an_ambiguous_table_is_refused_with_file_row_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        pairs(opened(tmp_path, content))


def test_a_missing_file_or_a_workbook_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be read: No such file"):
        read_table(tmp_path / "t.csv", ["file"])
    with pytest.raises(InputError, match="is a spreadsheet; save it as"):
        read_table(tmp_path / "t.xlsx", ["file"])


def test_a_column_is_chosen_or_goes_by_its_roles_name():
    header = ["Question ", "label", "Worst Label"]
    assert find_column(header, "question", "t.csv") == 0
    assert find_column(header, "label", "t.csv", "worst_label") == 2
    assert find_column(header, "split", "t.csv") is None


def test_numbers_take_decimal_points_or_decimal_commas(tmp_path):
    assert scores(tmp_path, ["0.25", "−3", "1e-3", ".5"]) == [0.25, -3, 0.001, 0.5]
    assert scores(tmp_path, ["1,234", "2", "1,5E+2"]) == [1.234, 2, 150]
    assert scores(tmp_path, ["1,234", "0,125"], ",") == [1.234, 0.125]


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["2", "1,234"], ",", "row 3: the comma in “1,234” could mark decimals or thousands"),
        (["0,5", "1.234"], ";", "row 2: the comma in “0,5” .* as row 3 has “1.234”"),
        (["1,234.5"], ",", "row 2: .* write it without thousands separators"),
        (["1", ""], ";", "row 3: the score is empty"),
        *(([c], ";", f"row 2: the score “{c}” is not") for c in ("nan", "1e999", "1_0", "1.234,5")),
    ],
)
def test_a_doubtful_number_is_refused(tmp_path, cells, separator, message):
    with pytest.raises(InputError, match=message):
        scores(tmp_path, cells, separator)


def test_stepwells_own_export_reads_back_as_the_same_text(tmp_path):
    rows = [("-a.png", "=1+1"), ("'b.png", "@home")]
    assert pairs(opened(tmp_path, "".join(csv_chunks(["file", "label"], rows)))) == rows


cells = st.text('ab7é猫 ,;\t"\n', min_size=1).map(str.strip).filter(bool)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    rows=st.lists(st.tuples(cells, cells), max_size=5),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Labels, by hand; v2\n\n"]),
)
def test_whatever_the_csv_module_writes_comes_back(
    tmp_path_factory, rows, separator, ending, quoting, title
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([("file", "label"), *rows])
    assert pairs(opened(tmp_path_factory.mktemp("table"), title + text.getvalue())) == rows


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=5), st.sampled_from(".,")
)
def test_numbers_keep_their_full_precision(tmp_path_factory, values, mark):
    written = [repr(value).replace(".", mark) for value in values]
    assert scores(tmp_path_factory.mktemp("table"), written) == values
