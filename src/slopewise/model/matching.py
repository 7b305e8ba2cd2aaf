"""Match a model's columns and levels to those of new data."""

from collections.abc import Collection

from slopewise.design.crossing import parts_of
from slopewise.formula.tree import Column, matched_level, parts
from slopewise.model.model import Model
from slopewise.support.errors import SlopewiseError
from slopewise.support.level import Level
from slopewise.support.phrases import quoted
from slopewise.table.base import Table
from slopewise.table.batch import Role, Wanted
from slopewise.table.sources.renamed import RenamedTable


def roles_to_predict(model: Model) -> dict[str, Role]:
    if not model.effects:
        return model.design.predictor_roles
    return model.design.roles_of_groups(each.name for each in model.effects) | model.design.predictor_roles


def matched(model: Model, table: Table, wanted: Wanted) -> Table:
    """The table, with these columns and their levels under the model's names for them."""
    names = {name: table.resolve(name) for name in wanted}
    for name, role in wanted.items():
        had = model.design.kinds[name]
        has = table.kind(names[name]) if role != "text" else "text"
        if role != "text" and {had, has} in ({"date", "number"}, {"date", "flag"}):
            was, now = ("dates", "numbers") if had == "date" else ("numbers", "dates")
            raise SlopewiseError(
                f"Column {quoted(name)} held {was} when the model was fitted, but holds {now} in "
                f"{table.title}. Give it {was}."
            )
    compared = _compared_levels(model) if table.conventions.merges_words else {}
    levels = {
        name: (wanted[name], each)
        for name, each in (compared | _levels_of(model)).items()
        if wanted.get(name, "number") != "number"
    }
    if not levels and all(name == own for name, own in names.items()):
        return table
    return RenamedTable(table, names, levels)


def _compared_levels(model: Model) -> dict[str, Collection[Level]]:
    """Those that conditions name, which a file may spell in another way. A cluster needs all its levels."""
    levels: dict[str, Collection[Level]] = {}
    for factor in model.design.formula.factors if model.design.has_transforms else ():
        for column, level in filter(None, map(matched_level, parts(factor))):
            if column.name not in model.options.cluster:
                levels[column.name] = {*levels.get(column.name, ()), level}
    return levels


def _levels_of(model: Model) -> dict[str, Collection[Level]]:
    design = model.design
    levels: dict[str, Collection[Level]] = {effect.name: effect.codes for effect in model.effects}
    for effect in model.effects:
        if columns := design.formula.crossed.get(effect.name):
            for name, labels in zip(columns, zip(*map(parts_of, effect.levels), strict=True), strict=True):
                if design.kinds[name] == "text":
                    levels.setdefault(name, frozenset(labels))
    for category, each in design.levels.items():
        if isinstance(category.values, Column):
            levels[category.values.name] = frozenset(each)
    if design.outcomes and isinstance(design.formula.response, Column):
        levels[design.formula.response.name] = design.outcomes
    return levels
