import numpy as np
import pytest

from slopewise.linalg.shifted import solutions

SHIFTS = np.geomspace(1e3, 1e-6, 10)
SPECTRA = {
    "level, with spikes": np.r_[4e3, 300, np.linspace(9, 25, 147), 0],
    "falling": 1e4 / np.arange(1, 151) ** 4,
    "of low rank": np.r_[np.geomspace(1e3, 1, 5), np.zeros(145)],
    "zero": np.zeros(150),
    "one row": np.ones(1),
}


@pytest.mark.parametrize("kind", SPECTRA)
def test_every_shift_is_solved(kind):
    random, values = np.random.default_rng(0), SPECTRA[kind]
    basis, along = np.linalg.qr(random.normal(size=(len(values),) * 2))[0], random.normal(size=len(values))
    found = solutions(basis * values @ basis.T, basis @ along, SHIFTS)
    exact = basis @ (along[:, None] / (values[:, None] + SHIFTS))
    # The matrix's own rounding is magnified by its condition.
    allowed = (1e-11 + 1e-15 * values.max() / SHIFTS) * np.linalg.norm(exact, axis=0)
    assert (np.linalg.norm(found - exact, axis=0) <= allowed).all()


def test_a_direction_that_dwarfs_the_rest_does_not_hide_them():
    values, along = np.r_[1e10, np.linspace(1, 2, 149)], np.r_[1e12, np.ones(149)]
    np.testing.assert_allclose(
        solutions(np.diag(values), along, SHIFTS), along[:, None] / (values[:, None] + SHIFTS), 1e-3
    )


def test_a_vector_of_zeros():
    assert not solutions(np.eye(3), np.zeros(3), SHIFTS).any()
