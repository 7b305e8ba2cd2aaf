import subprocess
import sys

import pytest
from oracles import close, refuses

import slopewise as sw


@pytest.mark.parametrize("feature", ["fit", "learning", "inference", "objectives", "questions"])
def test_the_scoreboard_passes(reference, feature):
    result = subprocess.run(
        [sys.executable, reference / "check.py", "--feature", feature], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_step_search_matches_the_tutorial(reference):
    fit = sw.fit("Pizzas ~ Reservations", reference / "tutorial/pizza.txt", method="step", learning_rate=0.01)
    assert fit.history["epoch"][-1] == 1551
    close(fit.coef, [12.93, 1.10])
    close(fit.predict({"Reservations": 20}), [34.93])


def test_gradient_descent_matches_the_tutorial(reference):
    pizza = reference / "tutorial/pizza.txt"
    fit = sw.fit("Pizzas ~ Reservations", pizza, method="gd", learning_rate=0.001, epochs=20_000)
    close(fit.coef, [13.172267656369339, 1.0811301699901938], 12)
    with refuses("0.004555"):
        sw.fit("Pizzas ~ Reservations", pizza, method="gd", learning_rate=0.005)


def test_untuned_descent_reaches_six_digits_on_longley(reference):
    fit = sw.fit("y ~ .", reference / "nist/Longley.csv", method="gd")
    assert fit.converged
    close(fit.coef, sw.fit("y ~ .", reference / "nist/Longley.csv").coef, 6)
