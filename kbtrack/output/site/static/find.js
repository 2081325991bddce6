// Finds hardware by its everyday name.
"use strict";

const BRANDS = /\b(nvidia|geforce|tesla|amd|radeon|instinct|intel)\b/g;
const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

function nameWords(text) {
  const unbranded = wordsOf(text.toLowerCase().replace(BRANDS, ""));
  return unbranded.length ? unbranded : wordsOf(text);
}

// Every name, with the hardware that it means, and whether it is a product's.
const hardwareNames = [
  ...matrix.hardware.flatMap(({ name, group }) => [
    [name, name],
    [group, name],
  ]),
  ...Object.entries(matrix.generations).flatMap(([name, all]) => all.map((own) => [name, own])),
  ...Object.entries(matrix.products).flatMap(([own, all]) => all.map((name) => [name, own, true])),
].map(([name, hardware, product]) => ({ name, hardware, product, key: nameWords(name).join("") }));

// A whole name comes first, or "A10" would find the A100 too. Last comes a name with an edition
// after it, as in "A100-SXM4-80GB".
function namesMatching(words) {
  const wanted = words.join("");
  const tests = [(key) => key === wanted, (key) => key.includes(wanted)];
  for (let length = words.length - 1; length > 0; length--) {
    const start = words.slice(0, length).join("");
    tests.push((key) => key === start);
  }
  const found = tests.map((test) => hardwareNames.filter(({ key }) => test(key)));
  return found.find((names) => names.length) ?? [];
}

// The names of the hardware that a search means, each with the products that matched.
function findHardware(search) {
  const parts = search.split(",").map(nameWords);
  const found = new Map();
  for (const { name, hardware, product } of parts.filter((w) => w.length).flatMap(namesMatching)) {
    found.set(hardware, [...(found.get(hardware) ?? []), ...(product ? [name] : [])]);
  }
  return found;
}
