"""What is judged from a file's first rows, or for all columns at once, is what a full look would give."""

import io

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import slopewise as sw
from slopewise.table.sources import delimited, typed
from slopewise.table.values.spelling import Conventions, evidence_in, plain_columns

ROWS = 900


@pytest.fixture
def small_chunks(small_batches):
    small_batches(block=4_000)


@pytest.fixture(scope="module")
def line():
    return sw.fit("y ~ x", {"x": [0.0, 1, 2, 3], "y": [1.1, 2.9, 4.9, 7.1]})


def file_with(folder, usual, late, separator=",", column="other"):
    """A column of the `usual` value, but for one row near the end."""
    rows = [{"x": f"{at % 97}.5", "other": "1.25", "g": "a"} | {column: usual} for at in range(ROWS)]
    rows[-100][column] = late
    lines = [rows[0], *(row.values() for row in rows)]
    (path := folder / "new.csv").write_text("".join(separator.join(each) + "\n" for each in lines))
    return path


def counting(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or real(*given))
    return calls


@pytest.mark.parametrize(
    ("usual", "late", "first", "last"),
    [
        ("7", "8", 7, 8),
        ("7", "NA", 7, None),
        ("7", "8.5", 7.0, 8.5),
        ("7", "007", "7", "007"),
        ("7", "1234567890123456789", "7", "1234567890123456789"),
        ("7", "many", "7", "many"),
        ("1.5", "n/a", 1.5, None),
        ("1.5", '"1,200.5"', 1.5, 1200.5),
        ("1.5", "many", "1.5", "many"),
        ("true", "perhaps", "true", "perhaps"),
        ("", "2", None, 2),
    ],
)
def test_a_late_value_decides_a_columns_type(small_chunks, line, tmp_path, usual, late, first, last):
    path = file_with(tmp_path, usual, late)
    line.write_predictions(path, tmp_path / "out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert repr(written["other"][[0, -100]].to_list()) == repr([first, last])
    assert_frame_equal(written, line.augment(path))
    np.testing.assert_allclose(written["prediction"], 2 + 2 * (np.arange(ROWS) % 97))
    assert sorted(each.name for each in tmp_path.iterdir()) == ["new.csv", "out.parquet"]


@pytest.mark.parametrize(("late", "cell"), [('"1,200.5"', '"1,200.5"'), ("--", "'--"), ("-2.50", "-2.50")])
def test_a_file_gets_what_a_stream_gets(small_chunks, line, tmp_path, late, cell):
    path = file_with(tmp_path, "1.5", late, column="x")
    notes = line.write_predictions(path, tmp_path / "out.csv")
    assert line.write_predictions(path, stream := io.BytesIO()) == notes
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == stream.getvalue().decode().splitlines()
    assert len(lines) == ROWS + 1 and lines[-100].startswith(f"{cell},1.25,a,")


def test_a_late_formula_among_unused_numbers_stays_text(small_chunks, line, tmp_path):
    line.write_predictions(file_with(tmp_path, "-1.5", "-1+A1"), tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv", infer_schema=False)["other"][-100] == "'-1+A1"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_late_refusal_leaves_no_file(small_chunks, line, tmp_path, name):
    with pytest.raises(sw.SlopewiseError, match="'many' at line 802"):
        line.write_predictions(file_with(tmp_path, "1.5", "many", column="x"), tmp_path / name)
    assert [each.name for each in tmp_path.iterdir()] == ["new.csv"]


def test_late_rows_can_put_a_point_in_doubt(small_chunks, line, tmp_path):
    rows = ["x;g", *["1.200;a"] * ROWS, "950;a", "1.300;a"]
    (path := tmp_path / "new.csv").write_text("\n".join(rows))
    with pytest.raises(sw.SlopewiseError, match="decimal mark or a thousands separator"):
        line.write_predictions(path, tmp_path / "out.csv")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_clean_file_is_predicted_in_one_pass(small_chunks, line, tmp_path, monkeypatch, name):
    passes = counting(monkeypatch, delimited.DelimitedTable, "_frames")
    line.write_predictions(file_with(tmp_path, "7", "8"), tmp_path / name)
    assert len(passes) == 1


def test_all_columns_at_once_show_what_each_shows_alone():
    kinds = [["1", "20"], ["1.5", "NA", "NA", "?"], ["1.200", "950"], ["007", "1"], ["1e5", "nan", None, "2"]]
    others = [["a", "1"], [None], ["NA"], ["$1", "2"], ["1", "x"]]
    frame = pl.DataFrame(
        {str(at): (each * 60)[:60] for at, each in enumerate(others[:2] + kinds + others[2:])}
    )
    found = plain_columns(frame.cast(pl.String), Conventions())
    assert {name: word for name, (_, word) in found.items()} == dict.fromkeys("23456") | {"3": "NA"}
    for name, (evidence, _) in found.items():
        alone = evidence_in(frame[name], Conventions())
        assert (evidence.counts, evidence.examples.get("marked")) == (
            alone.counts,
            alone.examples.get("marked"),
        )
    assert found["4"][0].counts["three digits ending in 0"] == found["4"][0].counts["whole"] == 30


def test_the_columns_of_a_wide_file_are_not_judged_one_by_one(tmp_path, monkeypatch):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(90, 40)))
    frame.with_columns(pl.nth(range(20)).cast(pl.Int64)).write_csv(path := tmp_path / "wide.csv")
    looks = counting(monkeypatch, typed, "evidence_in")
    assert sw.fit("column_39 ~ .", path).n == 90 and not looks


def test_strings_are_coded_once_and_categories_never(monkeypatch):
    random = np.random.default_rng(0)
    frame = pl.DataFrame({"y": random.normal(size=2_000), "g": random.choice(list("bca"), 2_000)})
    frame = frame.with_columns(g=frame["g"].scatter([5], None))
    codings = counting(monkeypatch, pl.Categories, "random")
    fit = sw.fit("y ~ g", frame, cov="hc1")
    assert len(codings) == 1
    unrelated = pl.Series(["z", "a ", "q"], dtype=pl.Categorical)  # they share its categories
    coded = sw.fit("y ~ g", frame.cast({"g": unrelated.dtype}), cov="hc1")
    assert len(codings) == 1 and coded.n == 1_999
    assert_frame_equal(coded.table(), fit.table())


def test_columns_that_begin_blank_share_one_survey(small_chunks, tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(size=(300, 5))
    values[:100, 1:] = np.nan
    pl.DataFrame(values).fill_nan(None).write_csv(path := tmp_path / "late.csv")
    surveys = counting(monkeypatch, delimited.DelimitedTable, "texts")
    assert sw.fit("column_0 ~ .", path).n == 200 and len(surveys) == 1
