"""A rate that diverges is refused, and the refusal has the first steps."""

import pickle

import numpy as np
import pytest
from oracles import close
from PIL import Image

import slopewise as sw


def refusal(houses, **options):
    with pytest.raises(sw.DivergenceError, match="largest stable rate") as caught:
        sw.fit("price ~ area", houses, **options)
    return caught.value


@pytest.mark.parametrize("options", [{"method": "gd"}, {"method": "sgd", "batch_size": 240}])
def test_the_steps_are_the_textbooks(houses, options):
    error = refusal(houses, learning_rate=1e-4, **options)
    X, y, line = np.column_stack([np.ones(240), houses["area"]]), houses["price"].to_numpy(), np.zeros(2)
    assert error.history.height == 9
    for _, loss, *coefficients in error.history.rows():
        close([loss, *coefficients], [np.mean((X @ line - y) ** 2), *line], 9)
        line = line - 1e-4 * 2 / 240 * X.T @ (X @ line - y)
    close(error.plot().axes[0].lines[0].get_ydata(), error.history["loss"])
    assert pickle.loads(pickle.dumps(error)).history.equals(error.history)
    assert len(pickle.dumps((error.__context__, error.__context__.__context__))) < 2_000


@pytest.mark.parametrize("rate", [1.0, 1e30, 1e300])
def test_no_step_overflows(houses, rate):
    error = refusal(houses, method="gd", learning_rate=rate)
    assert np.isfinite(error.history.to_numpy()).all() and error.plot("path").axes


def test_the_command_line_draws_them_and_still_refuses(cli, houses_csv, tmp_path):
    flags = "--method", "gd", "--learning-rate", 1e-4, "--epochs", 3, "--save", "m.json"
    status, output, errors = cli("fit", houses_csv, "price ~ area", *flags, "--plot", "a.gif")
    assert (status, output) == (2, "") and "diverges" in errors and "steps are in 'a.gif'" in errors
    assert Image.open(tmp_path / "a.gif").n_frames == 4 and not (tmp_path / "m.json").exists()
    assert "use --plot steps.gif" in cli("fit", houses_csv, "price ~ area", *flags)[2]
