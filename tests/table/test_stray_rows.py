"""Summaries, comments, repeated headers and second tables, on any line and whichever columns are used."""

import numpy as np
import polars as pl
import pytest
from oracles import close, codes, refuses, same_fit

import slopewise as sw
from slopewise.table.text.strays import Strays

_random = np.random.default_rng(0)
X = _random.uniform(1, 9, 400).round(2)
Y = (20 + 2 * X + _random.normal(size=400)).round(2)
CLEAN = pl.DataFrame({"shop": [f"s{i}" for i in range(400)], "x": X, "y": Y})
ROWS = CLEAN.write_csv().splitlines()[1:]


def summary(label, figure=np.sum, start=0, stop=400):
    return f"{label},{figure(X[start:stop]):.2f},{figure(Y[start:stop]):.2f}"


def inserted(lines, rows=ROWS):
    """The table, with each line of `lines` before the row of that number."""
    return "shop,x,y\n" + "".join(
        f"{line}\n" for at in range(len(rows) + 1) for line in (lines.get(at), *rows[at : at + 1]) if line
    )


def aligned(text):
    return "".join("{:<14}{:>10}{:>10}\n".format(*line.split(",")) for line in text.splitlines())


def groups(label, figure=np.sum, size=50):
    return {at + size: summary(label.format(at), figure, at, at + size) for at in range(0, 400, size)}


FIGURES = {"Count": len, "Min": min, "Max": max, "Median": np.median, "Std. dev.": np.std}
SKIPPED = {
    "late subtotal": inserted({350: summary("Subtotal", stop=350)}),
    "late average": inserted({350: summary("Average", np.mean, stop=350)}),
    "average of all": inserted({350: summary("MEAN", np.mean)}),
    "named subtotals": inserted(groups("Region {} total")),
    "averages of groups": inserted(groups("Avg.", np.mean)),
    "totals above their rows": inserted({at - 50: line for at, line in groups("Total").items()}),
    "total on top": inserted({0: summary("Total")}),
    "total of means": inserted({400: summary("Total", np.mean)}),
    "nested": inserted(
        groups("Total", size=100)
        | {200: summary("Total", np.sum, 100, 200) + "\n" + summary("Total North", stop=200)}
        | {400: summary("Total", np.sum, 300) + "\n" + summary("Grand Total")}
    ),
    "groups of one": inserted(
        {
            1: summary("Subtotal", stop=1),
            399: summary("Subtotal", np.sum, 1, 399),
            400: summary("Subtotal", np.sum, 399),
        }
    ),
    "block of figures": inserted(
        {400: "\n".join(summary(*each) for each in FIGURES.items()) + "\nRange,8,20"}
    ),
    "maximum alone": inserted({400: summary("Max", max)}),
    "one column summed": inserted({350: f"Subtotal,,{Y[:350].sum():.0f}"}),
    "dressed": inserted({350: f'Total:,"{X[:350].sum():,.2f}","${Y[:350].sum():,.2f}"'}),
    "decimal commas": inserted(groups("Summe")).replace(",", ";").replace(".", ","),
    "aligned": aligned(inserted({350: summary("Total so far", stop=350)})),
    "comment": inserted({3: "# checked, twice, by hand, today", 350: '# the 5" ones,"next'}),
    "other marks": inserted({7: "% a remark", 350: "// another", 400: "#end"}),
    "row commented out": inserted({5: "#s900,50,1", 350: "# s901,60,2"}),
    "rule above a total": inserted({400: "-------\n" + summary("Total")}),
    "aligned comment": aligned(inserted({})).replace("s350 ", "# moved 3 m\ns350 "),
    "header again": inserted({100: "shop,x,y", 350: '\n\ufeff"Shop","X","Y"'}),
    "title and header again": "Sales\n" + inserted({350: "\nSales\nshop,x,y"}),
}


@pytest.fixture(params=["whole", "in chunks"])
def saved(request, tmp_path, small_batches):
    if request.param == "in chunks":
        small_batches(block=2_500)

    def save(text):
        (tmp_path / "a.csv").write_text(text, "utf-8")
        return tmp_path / "a.csv"

    return save


@pytest.mark.parametrize("name", SKIPPED)
def test_what_is_not_data_is_skipped(saved, name):
    path = saved(SKIPPED[name])
    fit = sw.fit("y ~ x", path)
    same_fit(fit, sw.fit("y ~ x", CLEAN))
    assert any(code.startswith("skipped") for code in codes(fit))
    close(fit.predict(path), fit.predict(CLEAN), 12)
    assert sw.describe(path).n == 400


@pytest.mark.parametrize("label", ["Max", "SD", "Total", "Mean", "Count", "Total Wine", "#1 Pizza", "% off"])
@pytest.mark.parametrize("at", [350, 400])
def test_a_name_that_its_values_do_not_confirm_is_data(saved, label, at):
    assert sw.fit("y ~ x", saved(inserted({at: f"{label},3.21,26.5"}))).n == 401


def test_a_row_that_could_be_a_comment_is_kept_with_a_warning(saved):
    with pytest.warns(sw.SlopewiseWarning, match="Line 352.*comment"):
        assert sw.fit("y ~ x", saved(inserted({350: "#sale,3.21,26.5"}))).n == 401


@pytest.mark.parametrize("formula", ["y ~ x", "column_3 ~ column_2"])
def test_names_from_a_comment_leave_the_columns_their_numbers(saved, formula):
    close(sw.fit(formula, saved("# " + inserted({}))).r2, sw.fit("y ~ x", CLEAN).r2)


def test_a_clean_file_is_not_surveyed(saved, monkeypatch):
    monkeypatch.delattr(Strays, "survey")
    rows = [f"{['Average', 'Average', 'SD', 'consumer'][at % 4]},{X[at]},{Y[at]}" for at in range(400)]
    assert sw.fit("y ~ x + shop", saved(inserted({400: "Source: us"}, rows))).n == 400


def test_a_level_named_average_is_data(saved):
    random = np.random.default_rng(1)
    frame = pl.DataFrame(
        {"g": random.choice(["Good", "Average", "Poor"], 900), "y": random.integers(0, 60, 900)}
    )
    assert sw.fit("y ~ g", saved(frame.write_csv())).n == 900


def test_a_total_that_does_not_add_up_is_a_question(saved):
    path = saved(inserted({350: "Total,999,9999"}))
    with refuses("Line 352", "not the sum", "skip_footer=0"):
        sw.fit("y ~ x", path)
    assert sw.fit("y ~ x", sw.read(path, skip_footer=0)).n == 401


def test_values_that_begin_with_a_mark_are_data(saved):
    text = inserted({350: "# a remark"}, [f"#10{row[1:]}" for row in ROWS])
    assert sw.fit("y ~ x", saved(text)).n == 400
    assert sw.fit("column_3 ~ column_2", saved(text.partition("\n")[2])).n == 400


@pytest.mark.parametrize(
    "top",
    ["\nBy year\nshop,x,y", "\nyear,a,b", "year,a,b", "\nshop,y,x", "\nBy year\nshop,2019,2020", "\na,b,c,d"],
)
def test_a_second_table_is_named_with_the_options_that_read_each(saved, top):
    path = saved(
        inserted({}) + top + "\n" + "".join(f"t{i},{i % 7},{i % 5}\n" for i in range(500)) + "Source: us\n"
    )
    with refuses("second table") as refusal:
        sw.fit("y ~ x", path)
    first, second = refusal.value.message.advice
    same_fit(sw.fit("y ~ x", sw.read(path, skip_footer=first.value)), sw.fit("y ~ x", CLEAN))
    assert sw.describe(sw.read(path, header_row=second.value)).n == 500


def test_lines_keep_their_numbers_after_skipped_ones(saved):
    with refuses("'oops'", "line 354"):
        sw.fit("y ~ x", saved(inserted({5: "# one", 340: "shop,x,y", 350: "s,oops,1"})))


@pytest.mark.parametrize("mark", ['"', '""""', "〃"])
@pytest.mark.parametrize("form", ["{note},{x},{y}", "{x},{y},{note}", "{x},{note},{note},{y}"])
def test_ditto_marks_cost_no_rows_and_are_no_level(saved, mark, form):
    rows = [form.format(note=mark if at % 3 else "north", x=X[at], y=Y[at]) for at in range(400)]
    path = saved("\n".join([form.format(note="note", x="x", y="y"), *rows]))
    same_fit(sw.fit("y ~ x", path), sw.fit("y ~ x", CLEAN))
    with refuses("ditto", "line 3"):
        sw.fit("y ~ x + note", path)


@pytest.mark.parametrize(
    "cell", ['5" nail', 'nail 5"', 'a 5 " nail', '"Big" Joe', "x^2", "w" * 200_000, '",\n"'], ids=len
)
@pytest.mark.parametrize("places", [(0,), (350,), (350, 352), (399,)])
def test_odd_text_in_an_unused_column(saved, cell, places):
    cell = '"a,\n"' if cell == '",\n"' else cell
    rows = [cell + row[row.index(",") :] if at in places else row for at, row in enumerate(ROWS)]
    same_fit(sw.fit("y ~ x", saved(inserted({}, rows))), sw.fit("y ~ x", CLEAN))


@pytest.mark.parametrize("at", [2, 350])
@pytest.mark.parametrize("line", ["New York,,7", "Route 66,,7", "New York,7,"])
def test_two_words_beside_a_gap_stay_in_their_column(saved, at, line):
    rows = sw.fit("y ~ x", CLEAN).augment(saved(aligned(inserted({at: line}))))
    shop, x, y = line.split(",")
    assert rows.select("shop", "x", "y").row(at) == (shop, float(x) if x else None, float(y) if y else None)


@pytest.mark.parametrize("cell", ["\none, two, three", "\n\nword\n", ",", ", and", '"'])
def test_a_quoted_value_may_begin_like_a_ditto_mark(saved, cell):
    path = saved(CLEAN.select("x", "y", note=pl.lit(cell)).write_csv())
    same_fit(sw.fit("y ~ x", path), sw.fit("y ~ x", CLEAN))


def test_a_ditto_mark_in_the_last_row_opens_no_quote(saved):
    assert sw.fit("y ~ x", saved(inserted({400: '",3.21,26.5'}))).n == 401


@pytest.mark.parametrize("separator", ";\t")
def test_points_that_may_group_are_judged_by_the_whole_column(tmp_path, separator):
    """The head alone would pass for decimals, which the small values at the end put in doubt."""
    rows = [(f"{1 + at % 7}.{at % 9}00", at % 5) for at in range(20_000)] + [("950", 1), ("870", 2)]
    path = tmp_path / "rents.csv"
    path.write_text("".join(f"{rent}{separator}{rooms}\n" for rent, rooms in [("rent", "rooms"), *rows]))
    with refuses("rent", "thousands separator", "decimal"):
        sw.fit("rent ~ rooms", path)
    mean = np.mean([int(rent.replace(".", "")) for rent, _ in rows])
    assert sw.fit("rent ~ 1", sw.read(path, decimal=",")).coef["Intercept"] == pytest.approx(mean)
