"""Write the example files. All their rows are generated: none describes anything real."""

from pathlib import Path

import numpy as np
import polars as pl


def houses(random, rows):
    area, age = random.uniform(45, 190, rows).round(), random.integers(0, 70, rows)
    district = random.choice(["centre", "harbour", "hills"], rows)
    premium = np.select([district == "harbour", district == "hills"], [60, -45])
    price = 90 + 2.4 * area - 0.4 * age + premium + random.normal(0, 20, rows)
    street, year = random.integers(1, 41, rows), random.integers(2019, 2025, rows)
    columns = {"price": price.round(1), "area": area.astype(int), "age": age, "district": district}
    return pl.DataFrame(columns | {"street": street, "year": year})


def tumours(random, rows):
    radius, texture = random.normal(14, 3.5, rows).round(1), random.normal(19, 4, rows).round(1)
    is_malignant = random.logistic(size=rows) < 0.8 * (radius - 15) + 0.2 * (texture - 19)
    diagnosis = np.where(is_malignant, "malignant", "benign")
    return pl.DataFrame({"diagnosis": diagnosis, "radius": radius, "texture": texture})


if __name__ == "__main__":
    folder, random = Path(__file__).parent, np.random.default_rng(1)
    houses(random, 150).write_csv(folder / "houses.csv")
    houses(random, 5).drop("price").write_csv(folder / "new_houses.csv")
    tumours(random, 400).write_csv(folder / "tumours.csv")
