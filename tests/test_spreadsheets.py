from stepwell.spreadsheets import csv_chunks


def test_text_that_a_spreadsheet_would_run_is_quoted_and_numbers_are_not():
    rows = [["=1+1", -0.1], ["-x", 1e-300], ["a,b", None]]
    text = "".join(csv_chunks(["@name", "value"], rows))
    assert text == "'@name,value\n'=1+1,-0.1\n'-x,1e-300\n\"a,b\",\n"
