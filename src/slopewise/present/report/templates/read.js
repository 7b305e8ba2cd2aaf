// What was typed, read as `predict` reads it: a number, or else why it is none.
function readNumber(typed) {
  const text = typed.normalize("NFKC").replace(/[$€£¥₹₩₽₺₪%]/, "").replace(/[−–]/g, "-").trim()
    .replace(/^\(\s*(.*?)\s*\)$|^(.*\d)-$/, "-$1$2").replace(/^([-+])\s+/, "$1");
  const plain = (each) => (/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(each) ? Number(each) : NaN);
  if (Number.isFinite(plain(typed.trim()))) return { value: plain(typed.trim()) };
  const [point, comma] = [[".", ","], [",", "."]].map(([decimal, thousands]) => {
    const marks = `[${thousands} '’]`;
    const isGrouped = new RegExp(`^[-+]?[1-9]\\d{0,2}(${marks}\\d{2,3})*${marks}\\d{3}([${decimal}]\\d*)?$`).test(text);
    const bare = isGrouped ? text.replace(new RegExp(marks, "g"), "") : text;
    return bare.includes(thousands) ? NaN : plain(bare.replace(decimal, "."));
  });
  const readings = [...new Set([point, comma])].filter(Number.isFinite);
  if (readings.length === 1) return { value: readings[0] };
  return { fault: readings.length ? `“${typed}” could be ${point} or ${comma}. Type one of those.` : `“${typed}” is not a number. Type the number alone.` };
}

function read(field, i) {
  const { choices, mayBeBlank } = model.fields[i];
  if (choices) return { value: choices[field.selectedIndex] ?? NaN };
  if (field.validity.badInput) return { fault: "the date is incomplete." };
  if (!field.value.trim()) return mayBeBlank ? { value: NaN } : { fault: "fill in a value." };
  return field.type === "text" ? readNumber(field.value) : { value: field.valueAsNumber / 86400000 };
}
