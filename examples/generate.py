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


def braking(random, rows):
    speed = random.uniform(20, 120, rows).round()
    distance = (0.3 * speed + 0.006 * speed**2) * (1 + random.normal(0, 0.08, rows))
    distance[17] *= 3  # a slip of the pen
    return pl.DataFrame({"distance": distance.round(1), "speed": speed.astype(int)})


def harvest(random):
    gains = {"control": 0, "compost": 4, "mineral": 5}
    plots = [(field, feed, water) for field in "ABCD" for feed in gains for water in ("dry", "wet")]
    soil = dict(zip("ABCD", random.normal(30, 3, 4), strict=True))
    means = [
        soil[field] + gains[feed] + (water == "wet") * (3 + 6 * (feed == "mineral"))
        for field, feed, water in plots
    ]
    layout = pl.DataFrame(plots, schema=["field", "feed", "water"], orient="row")
    return layout.with_columns(crop=random.normal(means, 1.5).round(1))


def standards(random):
    dose = np.repeat([1, 2, 5, 10, 20, 50, 100], 3)
    signal = 0.4 + 2.5 * dose * (1 + random.normal(0, 0.03, len(dose)))
    return pl.DataFrame({"dose": dose, "signal": signal.round(2)})


def sales(random):
    months = np.arange("2021-01", "2025-01", dtype="datetime64[M]")
    passed = np.arange(len(months))
    units = 400 + 3 * passed + 60 * np.sin(2 * np.pi * passed / 12) + random.normal(0, 12, len(months))
    return pl.DataFrame({"date": months.astype(str), "units": units.round().astype(int)})


def shops(random, count):
    shop, year = np.repeat(np.arange(count), 7), np.tile(np.arange(2016, 2023), count)
    refitted = (shop < count // 2).astype(int)
    gain = refitted * np.clip(year - 2019, 0, None) * 4  # from 2020 on
    usual = random.normal(100, 15, count)[shop] + 10 * refitted + 2 * (year - 2016)
    revenue = usual + gain + random.normal(0, 3, len(shop))
    return pl.DataFrame({"shop": shop + 1, "year": year, "refitted": refitted, "revenue": revenue.round(1)})


def policies(random, rows):
    age, years = random.integers(18, 75, rows), random.integers(1, 9, rows)
    region = random.choice(["country", "town"], rows)
    claims = random.poisson(years * 0.3 * 1.6 ** (region == "town") * 0.98 ** (age - 40))
    return pl.DataFrame({"claims": claims, "years": years, "age": age, "region": region})


if __name__ == "__main__":
    folder, random = Path(__file__).parent, np.random.default_rng(1)
    houses(random, 150).write_csv(folder / "houses.csv")
    houses(random, 5).drop("price").write_csv(folder / "new_houses.csv")
    tumours(random, 400).write_csv(folder / "tumours.csv")
    braking(random, 60).write_csv(folder / "braking.csv")
    harvest(random).write_csv(folder / "harvest.csv")
    standards(random).write_csv(folder / "standards.csv")
    sales(random).write_csv(folder / "sales.csv")
    shops(random, 40).write_csv(folder / "shops.csv")
    policies(random, 300).write_csv(folder / "policies.csv")
