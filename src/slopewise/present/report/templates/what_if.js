const fields = [...document.querySelectorAll("#what-if input, #what-if select")];
const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
const isBeyond = (x, low, high) => x < low - 1e-14 * Math.abs(x) || x > high + 1e-14 * Math.abs(x);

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
  const levels = model.effects.map((effect) => effect.codes[effect.fields.map((i) => fields[i].selectedIndex)]);
  if (levels.includes(undefined)) return null;
  const effects = (k) => model.effects.reduce((sum, effect, e) => sum + effect.values[levels[e]][k], 0);
  const apart = new Set(model.effects.map((effect, e) => effect.components[levels[e]])).size > 1;
  if (apart || model.nulls.some(([direction, allowed], k) => Math.abs(dot(direction, row) + effects(k + 1)) > allowed)) return null;
  const value = dot(model.coefficients, centred) + effects(0) + offsetOf(values);
  const deviation = model.spread ? deviationOf(centred) : NaN;
  const isOfMean = !model.spread || model.spread.sigma === null;
  const margin = model.spread ? model.spread.critical * Math.hypot(deviation, errorOf(row)) : NaN;
  const outside = row.some((x, i) => isBeyond(x, model.low[i], model.high[i])) || alongOf(values).some((x, i) => isBeyond(x, ...model.knots[i]));
  return { prediction: meanOf(value), lower: meanOf(value - margin), upper: meanOf(value + margin), isOfMean, outside };
}

// With digits enough to tell it from the ends of its interval.
function shown(x, width) {
  const digits = Math.min(15, Math.max(4, 2 + Math.ceil(Math.log10(Math.abs(x / width))) || 0));
  const isWhole = Math.abs(x) >= 10 ** (digits - 1);
  return x.toLocaleString("en", isWhole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

function inOriginalUnits(x) {
  if (!model.unlog) return x;
  const [atZero, atOne] = model.unlog;
  return (atOne - atZero + 1) ** x + (atZero - 1);
}

// The answer, and then the remarks on it.
function wordsFor(result) {
  const [middle, lower, upper] = [result.prediction, result.lower, result.upper].map(inOriginalUnits);
  const width = upper - lower || NaN, words = [shown(middle, width)];
  if (Number.isFinite(lower)) {
    const of = result.isOfMean ? "the estimate" : "a new observation";
    words.push(`${model.spread.level} interval for ${of}: ${shown(lower, width)} to ${shown(upper, width)}.`);
  }
  if (model.unlog) words.push(`On the fitted scale, ${model.fitted} is ${shown(result.prediction)}.`);
  return words;
}

function beyondTheData(values) {
  return model.fields
    .filter(({ ends }, i) => ends && (values[i] < ends[0] - 1e-15 * Math.abs(ends[0]) || values[i] > ends[1] + 1e-15 * Math.abs(ends[1])))
    .map(({ name, range }) => `${name} lies outside the data, which run from ${range}.`);
}

function update() {
  const readings = fields.map(read), values = readings.map(({ value }) => value);
  const faults = readings.flatMap(({ fault }, i) => (fault ? [`${model.fields[i].name}: ${fault}`] : []));
  const result = faults.length ? null : predict(values), beyond = beyondTheData(values);
  if (result?.outside && !beyond.length) beyond.push("These values together lie outside the data.");
  const refusal = faults.length ? faults : ["The fit cannot predict for these values: its data have no such combination, or a term fails there."];
  const [answer, ...remarks] = result ? wordsFor(result) : ["–", ...refusal];
  fields.forEach((field, i) => field.setAttribute("aria-invalid", Boolean(readings[i].fault)));
  for (const name of ["prediction", "lower", "upper"]) document.getElementById("result").dataset[name] = result ? result[name] : NaN;
  document.getElementById("prediction").textContent = answer;
  document.getElementById("remark").textContent = [...remarks, ...beyond].join(" ");
}

const form = document.getElementById("what-if");
form.addEventListener("input", update);
form.addEventListener("change", update);
form.addEventListener("submit", (event) => event.preventDefault());
// On the way back to the page, a browser puts back what was typed, but later and without an event.
addEventListener("pageshow", () => {
  update();
  setTimeout(update);
});
update();
