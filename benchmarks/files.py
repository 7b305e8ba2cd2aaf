"""Whole processes, from a file to the printed result."""

import re
import sys

import data
from harness import Command, Race, case

PEERS = {
    "pandas + statsmodels": """
import sys, pandas, statsmodels.formula.api as smf
fit = smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit()
fit.summary()
print("x1", fit.params["x1"])
""",
    "Polars + polars-ds": """
import sys, polars as pl, polars_ds
read = pl.read_csv if sys.argv[1].endswith("csv") else pl.read_parquet
frame = read(sys.argv[1]).to_dummies("g", drop_first=True)
print("x1", frame.select(polars_ds.lin_reg(*frame.columns[1:], target="y", add_bias=True)).item()[0])
""",
    "Polars streaming it": """
import sys, polars as pl
print(sum(batch.height for batch in pl.scan_csv(sys.argv[1]).collect_batches()))
""",
    "Polars writing the same columns": """
import sys, polars as pl
results = {name: pl.col("x1") * 1.1 + pl.col("x2") / (at + 3) for at, name in enumerate("abcde")}
rows = pl.scan_csv(sys.argv[1]).with_columns(**results, status=pl.lit("ok"))
(rows.sink_csv if sys.argv[2].endswith("csv") else rows.sink_parquet)(sys.argv[2])
""",
}


def ours(*arguments):
    return Command(sys.executable, "-m", "slopewise", *arguments)


def first_slope(output):
    return float(re.search(r"^x1 +(\S+)", output, re.MULTILINE)[1])


def fitting(rows, suffix, peer, columns=9):
    path, formula = data.saved(rows, suffix, columns), data.formula(columns) + " + g"
    theirs = Command(sys.executable, "-c", PEERS[peer], path, formula)
    return Race(ours("fit", path, formula), theirs, None if "streaming" in peer else 3, judge=first_slope)


def ten_times(suffix):
    small, large = (ours("fit", data.saved(rows, suffix), "y ~ .") for rows in (5_000_000, 50_000_000))
    return Race(large, small, 3, judge=first_slope)


def many_levels():
    path, formula = data.saved(2_000_000, "csv", levels=1_000), data.formula(9)
    return Race(ours("fit", path, formula + " + g"), ours("fit", path, formula), 2, judge=first_slope)


def beside_the_plain_fit(*flags):
    path, formula = data.saved(5_000_000, "csv"), data.formula(9)
    return Race(ours("fit", path, formula, *flags), ours("fit", path, formula), None)


def predicting(suffix):
    path, model, out = (
        data.saved(5_000_000, "csv"),
        data.SCRATCH / "model.json",
        data.SCRATCH / f"out.{suffix}",
    )
    ours("fit", data.saved(100, "csv"), data.formula(9), "--save", model)()
    return Race(
        ours("predict", model, path, "--output", out),
        Command(sys.executable, "-c", PEERS["Polars writing the same columns"], path, out),
        None,
    )


case("command line, 100 rows", "pandas + statsmodels", 2, fitting, 100, "csv", "pandas + statsmodels", 2)
case("command line, 5M-row CSV", "Polars + polars-ds", 2, fitting, 5_000_000, "csv", "Polars + polars-ds")
case(
    "command line, 5M-row CSV, the limit",
    "Polars streaming it",
    None,
    fitting,
    5_000_000,
    "csv",
    "Polars streaming it",
)
case(
    "command line, 5M-row Parquet",
    "Polars + polars-ds",
    2,
    fitting,
    5_000_000,
    "parquet",
    "Polars + polars-ds",
)
case("command line, 50M-row CSV", "ourselves, 5M rows", 1 / 10, ten_times, "csv")
case("command line, 1,000 levels on a 2M-row CSV", "ourselves, without them", 1 / 3, many_levels)
for suffix in ("csv", "parquet"):
    case(
        f"command line, predict a 5M-row CSV to {suffix}",
        "Polars writing the same columns",
        0.7,
        predicting,
        suffix,
    )
for flags, fits in [("--by g", 1.5), ("--test 0.2", 1.5), ("--loss huber", 3)]:
    case(
        f"command line, 5M-row CSV, {flags}",
        "ourselves, plain",
        1 / fits,
        beside_the_plain_fit,
        *flags.split(),
    )
