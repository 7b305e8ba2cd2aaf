"""Stata, SPSS and SAS files give the fit of the same rows in a frame."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import slopewise as sw

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"y": RANDOM.normal(size=30), "x": RANDOM.normal(size=30), "g": [1.0, 2.0, 3.0] * 10})
LABELS = {1: "low", 2: "mid", 3: "high"}
NAMED = ROWS.assign(g=pd.Categorical(ROWS["g"].map(LABELS), list(LABELS.values())))


def test_stata_labels_missing_codes_and_months(tmp_path):
    rows = ROWS.assign(x=["a", *ROWS["x"][1:]], g=ROWS["g"].astype(int), t=np.arange(30) + 600)
    pyreadstat.write_dta(
        rows,
        path := tmp_path / "rows.dta",
        variable_value_labels={"g": LABELS},
        missing_user_values={"x": ["a"]},
        variable_format={"t": "%tm"},
    )
    dated = NAMED.assign(t=pd.period_range("2010-01", periods=30, freq="M"))
    assert sw.fit("y ~ x + g + t", path).coef == pytest.approx(sw.fit("y ~ x + g + t", dated[1:]).coef)


@pytest.mark.parametrize("version", [114, 118])
def test_stata_files_from_another_writer(version, tmp_path):
    NAMED.to_stata(path := tmp_path / "rows", version=version, write_index=False)
    assert sw.fit("y ~ .", path).coef == pytest.approx(sw.fit("y ~ .", NAMED).coef)


@pytest.mark.parametrize("compress", [False, True])
def test_spss_labels_and_missing_codes(compress, tmp_path):
    pyreadstat.write_sav(
        ROWS.assign(g=[9.0, *ROWS["g"][1:]]),
        path := tmp_path / "rows.sav",
        compress=compress,
        variable_value_labels={"g": LABELS | {9: "refused"}},
        missing_ranges={"g": [9.0]},
    )
    assert sw.fit("y ~ x + g", path).coef == pytest.approx(sw.fit("y ~ x + g", NAMED[1:]).coef)


def test_a_scale_with_only_its_ends_labelled_stays_a_number(tmp_path):
    pyreadstat.write_sav(ROWS, path := tmp_path / "rows.sav", variable_value_labels={"g": {1: "never"}})
    fit = sw.fit("y ~ g", path)
    assert fit.coef == pytest.approx(sw.fit("y ~ g", ROWS).coef) and "1 = never" in fit.notes[0].message


def test_sas_transport_and_a_damaged_file(tmp_path):
    pyreadstat.write_xport(ROWS, path := tmp_path / "rows.xpt")
    assert sw.fit("y ~ x", path).coef == pytest.approx(sw.fit("y ~ x", ROWS).coef)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(sw.SlopewiseError, match="damaged"):
        sw.fit("y ~ x", path)


def test_an_encoding_overrules_the_one_declared(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"town": ["é"]}), path := str(tmp_path / "a.sav"))
    line = sw.fit("y ~ 1", {"y": [1.0, 2, 4]})
    assert [line.augment(sw.read(path, encoding=each))["town"][0] for each in (None, "cp1252")] == ["é", "Ã©"]
