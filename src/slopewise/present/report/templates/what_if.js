const fields = [...document.querySelectorAll("#what-if input, #what-if select")];
const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);

function valueOf(field, i) {
  if (model.choices[i]) return model.choices[i][field.selectedIndex];
  return field.valueAsNumber / (field.type === "number" ? 1 : 86400000);
}

// The row of the design, or null if a level is one that the fit never saw.
function rowOf(values, isCentred) {
  const row = model.coefficients.map((_, i) => (i ? 0 : 1));
  const known = termsOf(values).every(([product, keys], b) => {
    const block = model.blocks[b];
    let cell = 0, stride = 1;
    for (const [c, key] of keys.entries()) {
      const level = block.known[c].indexOf(key), dropped = block.known[c].length - block.sizes[c];
      if (level < 0) return false;
      cell += level < dropped ? NaN : (level - dropped) * stride;
      stride *= block.sizes[c];
    }
    if (!Number.isNaN(cell)) row[block.start + cell] = product - (isCentred ? block.centre : 0);
    return Number.isFinite(product);
  });
  return known ? row : null;
}

function deviationOf(row) {
  const { whitener, middle, blind, scale, rounding } = model.spread;
  const z = whitener.map((column) => dot(column, row));
  if (blind.some((direction) => dot(direction, z) ** 2 > 1e-16 * dot(z, z))) return NaN;
  const variance = dot(z, middle ? middle.map((line) => dot(line, z)) : z);
  return variance < rounding * dot(z, z) ? NaN : scale * Math.sqrt(variance);
}

// The standard deviation of a new row's own error.
function errorOf(row) {
  const { sigma, errors } = model.spread;
  if (sigma === null || !errors) return sigma ?? 0;
  const { directions, bends, floor, knots, ratios } = errors;
  const [first, ...rest] = directions.map((direction) => dot(direction, row));
  const index = Math.max(floor, Math.max(0, first + dot(bends, rest.map((z) => z * z))) ** 2);
  const k = knots.findIndex((knot) => knot > index);
  if (k <= 0) return index * ratios.at(k);
  return index * (ratios[k - 1] + (ratios[k] - ratios[k - 1]) * (index - knots[k - 1]) / (knots[k] - knots[k - 1]));
}

function predict(values) {
  const row = rowOf(values), centred = rowOf(values, true);
  if (!row) return null;
  const levels = model.effects.map((effect) => fields[effect.field].selectedIndex);
  const effects = (k) => model.effects.reduce((sum, effect, e) => sum + effect.values[levels[e]][k], 0);
  const apart = new Set(model.effects.map((effect, e) => effect.components[levels[e]])).size > 1;
  if (apart || model.nulls.some(([direction, allowed], k) => Math.abs(dot(direction, row) + effects(k + 1)) > allowed)) return null;
  const value = dot(model.coefficients, centred) + effects(0) + offsetOf(values);
  const deviation = model.spread ? deviationOf(centred) : NaN;
  const isOfMean = !model.spread || model.spread.sigma === null;
  const margin = model.spread ? model.spread.critical * Math.hypot(deviation, errorOf(row)) : NaN;
  const outside = row.some((x, i) => x < model.low[i] - 1e-14 * Math.abs(x) || x > model.high[i] + 1e-14 * Math.abs(x));
  return { prediction: meanOf(value), lower: meanOf(value - margin), upper: meanOf(value + margin), isOfMean, outside };
}

function shown(x) {
  return x.toLocaleString("en", Math.abs(x) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

function remarksOn({ prediction, lower, upper, isOfMean, outside }) {
  const remarks = [], hasInterval = Number.isFinite(lower);
  if (hasInterval) {
    remarks.push(`${model.spread.level} interval for ${isOfMean ? "the estimate" : "a new observation"}: ${shown(lower)} to ${shown(upper)}.`);
  }
  if (model.unlog) {
    const [atZero, atOne] = model.unlog, unlog = (x) => shown((atOne - atZero + 1) ** x + atZero - 1);
    remarks.push(`In the original units, a median of ${unlog(prediction)}${hasInterval ? ` (${unlog(lower)} to ${unlog(upper)})` : ""}.`);
  }
  if (outside) remarks.push("These values lie outside the data, so treat this with care.");
  return remarks.join(" ");
}

function update() {
  const values = fields.map(valueOf), isFilled = !values.some((value, i) => Number.isNaN(value) && !model.mayBeBlank[i]);
  const result = isFilled ? predict(values) : null;
  for (const name of ["prediction", "lower", "upper"]) document.getElementById("result").dataset[name] = result ? result[name] : NaN;
  document.getElementById("prediction").textContent = result ? shown(result.prediction) : "–";
  document.getElementById("remark").textContent = result ? remarksOn(result)
    : isFilled ? "The fit cannot predict for these values." : "Fill in every value.";
}

document.getElementById("what-if").addEventListener("input", update);
document.getElementById("what-if").addEventListener("submit", (event) => event.preventDefault());
update();
