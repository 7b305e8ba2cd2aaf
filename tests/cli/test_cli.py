import io
import json
import os
import signal
import subprocess
import sys
import time

import polars as pl
import pytest
from oracles import close

import slopewise as sw

COMMAND = [sys.executable, "-m", "slopewise"]


def test_fit_show_predict_explain(cli, houses, houses_csv):
    want = sw.fit("price ~ area + town", houses)
    status, out, err = cli("fit", houses_csv, "price ~ area + town", "--save", "m.json", "--output", "t.csv")
    assert (status, out, err) == (0, f"{want}\n", "") and cli("show", "m.json")[1] == out
    assert out.startswith("price = ") and out.count("\n") <= 24 and max(map(len, out.splitlines())) <= 80
    close(pl.read_csv("t.csv")["se"], want.se)
    row = pl.read_csv(io.StringIO(cli("predict", "m.json", "Area=100", "town=west")[1]))
    close(row["upper"], want.augment({"area": 100, "town": "west"})["upper"], 14)
    assert "above the average" in cli("explain", "m.json", "area=190", "town=west")[1]
    assert cli("export", "m.json", "--to", "sql")[1] == want.to_sql() + "\n"


def test_json_is_to_dict_with_the_scores(cli, houses, houses_csv):
    houses[:50].write_csv("test.csv")
    out = json.loads(
        cli(
            "fit",
            "--cluster",
            "street",
            "year",
            houses_csv,
            "price ~ area",
            "--exclude",
            "3,4",
            "--test",
            "test.csv",
            "--folds",
            4,
            "--seed",
            2,
            "--json",
        )[1]
    )
    fit = sw.fit("price ~ area", houses, cluster=["street", "year"], exclude=[3, 4])
    assert out.pop("test") == fit.score(houses[:50]).to_dict()
    cv = sw.cross_validate("price ~ area", houses, 4, 2, exclude=[3, 4]).to_dict()
    cv["notes"][0]["message"] = "Left out 2 rows as asked by --exclude."
    assert out.pop("cv") == cv
    assert out == json.loads(json.dumps(fit.to_dict()).replace("by exclude", "by --exclude"))


def test_a_held_out_share_is_seeded_and_unseen(cli, houses_csv):
    first, again, other = (
        json.loads(cli("fit", houses_csv, "price ~ area", "--test", 0.25, "--seed", seed, "--json")[1])
        for seed in (1, 1, 2)
    )
    assert (first["n"], first["test"]["n"]) == (180, 60) and first == again != other


def test_without_a_formula(cli, houses, houses_csv):
    houses.select(pl.col("area").alias("floor area"), "price").to_pandas().to_csv("two.csv")
    assert "× floor area" in cli("fit", "two.csv")[1]
    status, _, err = cli("fit", houses_csv)
    assert status == 2 and "town (text)" in err and "slopewise fit" in err


def test_other_commands(cli, houses_csv):
    assert "240 rows, 9 columns" in cli("describe", houses_csv, "--plot", "d.png")[1] and os.path.exists(
        "d.png"
    )
    assert (
        "| adjusted R² |"
        in cli("compare", houses_csv, "price ~ area", "price ~ area + age", "--to", "markdown")[1]
    )
    assert len(json.loads(cli("fit", houses_csv, "price ~ area", "--by", "town,heat", "--json")[1])) == 12
    assert "west" in cli("fit", houses_csv, "price ~ area", "--by", "town")[1]
    assert "complete" in cli("completion", "bash")[1] and cli("--version")[1].strip() == sw.__version__


@pytest.mark.parametrize(
    "command", ["", "fit", "predict", "show", "explain", "describe", "compare", "export", "completion"]
)
def test_every_help_has_an_example(cli, command):
    assert "Example: " in cli(*command.split(), "--help")[1]


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("fit huoses.csv", "Did you mean 'houses.csv'"),
        ("fit houses.csv price~area --svae m.json", "Did you mean '--save'"),
        ("fit houses.csv price~area --folds many", "--folds"),
        ("fit houses.csv price ~ area", "in quotes"),
        ("fit houses.csv price~area --save houses.csv", "it is an input"),
        ("fit houses.csv price~area --save a.csv --output a.csv", "same file"),
        ("fit houses.csv price~area --save nowhere/m.json", "folder"),
        ("fit houses.csv price~area --plot a.bmp", ".png"),
        ("fit houses.csv price~area --plot a.gif --save other.json", "method"),
        ("fit houses.csv price~area --by town --save a.json", "--by"),
        ("fit houses.csv price~area --seed 3", "seed does not apply"),
        ("fit houses.csv price~area --test 20", "between 0 and 1"),
        ("predict m.json", "NAME=VALUE"),
        ("predict m.json aera=3", "Did you mean 'area'"),
        ("predict m.json area=big", "'big'"),
        ("predict m.json houses.csv --output houses.csv", "it is an input"),
        ("show houses.csv", "not a slopewise model"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_a_refusal_is_one_message_and_writes_nothing(cli, houses_csv, tmp_path, arguments, words):
    cli("fit", houses_csv, "price ~ area", "--save", "m.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, err = cli(*arguments.split())
    assert (status, out, err.count("slopewise: ")) == (2, "", 1) and words in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_predict_keeps_every_row_and_lets_no_text_become_a_formula(cli, houses_csv, tmp_path, small_batches):
    small_batches()
    cli("fit", houses_csv, "price ~ area", "--save", "m.json")
    (tmp_path / "new.csv").write_text("id,=name,area\n" + "007,=1+1,50\n008,-2+cmd,\n009,-3.5,-1.50\n" * 200)
    assert cli("predict", "m.json", "new.csv", "--output", "out.csv")[::2] == (
        0,
        "Note: There is no prediction for 200 rows with a blank.\n",
    )
    rows = pl.read_csv("out.csv", infer_schema=False)
    assert rows.columns[:4] == ["id", "'=name", "area", "prediction"]
    assert (
        rows[:, :3].rows()
        == [("007", "'=1+1", "50"), ("008", "'-2+cmd", None), ("009", "-3.5", "-1.50")] * 200
    )
    cli("predict", "m.json", "new.csv", "--output", "out.parquet")
    assert (
        pl.read_parquet("out.parquet")[:, :3].rows()
        == [("007", "=1+1", 50), ("008", "-2+cmd", None), ("009", "-3.5", -1.5)] * 200
    )


def test_text_cannot_drive_the_terminal(cli, houses):
    houses.with_columns(pl.col("town") + "\x1b[2J").rename({"area": "a\x1b]0;x\x07"}).write_csv("a.csv")
    for arguments in (
        ["fit", "a.csv", "price ~ ."],
        ["describe", "a.csv"],
        ["fit", "a.csv"],
        ["fit", "a.csv", "price ~ age", "--by", "town"],
    ):
        shown = "".join(cli(*arguments)[1:])
        assert "\\x1b" in shown and "\x1b" not in shown


def test_standard_input_is_spooled_for_later_passes(houses, houses_csv):
    result = subprocess.run(
        [*COMMAND, "fit", "-", "price ~ area", "--cov", "hc3", "--json"],
        input=houses_csv.read_bytes(),
        capture_output=True,
    )
    close(json.loads(result.stdout)["se"], sw.fit("price ~ area", houses, cov="hc3").se, 13)


@pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")
class TestAsAProcess:
    @pytest.fixture
    def long_prediction(self, houses, tmp_path):
        sw.fit("price ~ area", houses).save(tmp_path / "m.json")
        (tmp_path / "long.csv").write_bytes(b"area\n" + b"1.5\n" * 12_000_000)
        return [*COMMAND, "predict", tmp_path / "m.json", tmp_path / "long.csv"]

    def test_a_closed_pipe_ends_quietly(self, long_prediction):
        with subprocess.Popen(long_prediction, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdout.readline()
            process.stdout.close()
            assert (process.stderr.read(), process.wait(60)) == (b"", 0)

    def test_an_interrupt_leaves_no_partial_file(self, long_prediction, tmp_path):
        def listen():
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        with subprocess.Popen(
            [*long_prediction, "--output", tmp_path / "out.csv"], stderr=subprocess.PIPE, preexec_fn=listen
        ) as process:
            while process.poll() is None and not list(tmp_path.glob(".*.csv")):
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            assert (process.stderr.read(), process.wait(60)) == (b"", 130)
        assert sorted(path.name for path in tmp_path.iterdir()) == ["long.csv", "m.json"]

    def test_a_terminal_gets_a_picture(self, houses_csv):
        ours, theirs = os.openpty()
        with subprocess.Popen([*COMMAND, "fit", houses_csv, "price ~ area"], stdout=theirs):
            screen = b""
            os.close(theirs)
            while b"Least squares" not in screen:
                screen += os.read(ours, 65536)
        assert "price against area" in screen.decode() and any("⠁" <= sign <= "⣿" for sign in screen.decode())
