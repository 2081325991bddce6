// What the matrix and the timeline share. All results are looked up in data/matrix.js.
"use strict";

const matrix = kbtrack.data.get("data/matrix.js");
const NO_MARK = { kind: "absent", sign: "", label: "no data", text: "not in this snapshot" };

const named = (list, name) => list.find((item) => item.name === name);

function cellNumber(scheme, hardware, software) {
  const place = matrix.schemes.indexOf(scheme) * matrix.hardware.length;
  const row = place + matrix.hardware.indexOf(hardware);
  return row * matrix.software.length + matrix.software.indexOf(software);
}

const layerOf = (scheme) => named(matrix.layers, scheme.layer);
const schemesOf = (layer) => matrix.schemes.filter((scheme) => scheme.layer === layer.name);

// Each revision lists only the cells in which it differs from the one before.
matrix.revisions.forEach((revision, index) => {
  revision.cells = [...(matrix.revisions[index - 1]?.cells ?? [])];
  revision.causes = new Map();
  for (const [cell, mark, outcome, cause] of revision.updates) {
    revision.cells[cell] = mark === undefined ? null : { mark: matrix.marks[mark], outcome };
    if (cause !== undefined) revision.causes.set(cell, matrix.causes[cause]);
  }
});

const markOf = (revision, cell) => revision.cells[cell]?.mark ?? NO_MARK;

// The stretches of snapshots over which a cell stays the same, oldest first.
function runsOf(cell) {
  const runs = [];
  for (const revision of matrix.revisions) {
    const [mark, cause] = [markOf(revision, cell), revision.causes.get(cell)];
    if (runs.at(-1)?.mark === mark && !cause) runs.at(-1).revisions.push(revision);
    else runs.push({ mark, revisions: [revision], cause });
  }
  return runs;
}

function runSpan({ revisions }) {
  const [first, last] = [revisions[0].name, revisions.at(-1).name];
  return first === last ? first : `${first} – ${last}`;
}

// A long name may break between its words.
function breakable(name) {
  return name.split(/(?<=[a-z])(?=[A-Z]\w{3})|(?<=_)/).flatMap((word) => [word, element("wbr", {})]);
}

function markContent(mark) {
  const sign = element("span", { class: "sign", "aria-hidden": "true" }, mark.sign);
  const detour = mark.detour && element("span", { class: "detour" }, `↪ ${mark.detour}`);
  return [sign, element("span", { class: "label" }, breakable(mark.label), detour)];
}

// As many names as fit beside the hardware's own.
function fewProducts(products) {
  const fits = (_, index) => !index || products.slice(0, index + 1).join(", ").length < 16;
  return products.filter(fits).join(", ");
}

// The products that were searched for, or else the best known ones.
function productsOf(hardware, found) {
  const wanted = found?.get(hardware.name) ?? [];
  return wanted.length ? [...new Set(wanted)].join(", ") : fewProducts(hardware.products);
}

function deviceTitle(hardware, found) {
  const products = productsOf(hardware, found);
  return products ? `${products} (${hardware.name})` : hardware.name;
}

function hardwareHeader(hardware, found) {
  return element(
    "th",
    { scope: "row", title: hardware.products.join(", ") },
    element("span", { class: "name" }, hardware.name),
    " ",
    element("span", { class: "products" }, productsOf(hardware, found)),
  );
}

// One body for each maker, with a row for each of its hardware.
function hardwareBodies(hardware, columns, row) {
  return [...new Set(hardware.map((item) => item.group))].map((group) => {
    const title = element("span", {}, group);
    const header = element("th", { scope: "rowgroup", colspan: columns + 1 }, title);
    const rows = hardware.filter((item) => item.group === group).map(row);
    return element("tbody", {}, element("tr", { class: "group" }, header), rows);
  });
}

function fillSelect(id, options) {
  byId(id).replaceChildren(...options.map(([value, text]) => new Option(text, value)));
}

function showLegendOf(table) {
  for (const item of document.querySelectorAll(".legend li")) {
    item.hidden = !table.querySelector(`.${item.dataset.kind}`);
  }
}

// What the URL names that this site doesn't have, so that another view never passes for it.
function strangers(state) {
  const known = {
    rev: matrix.revisions,
    compare: matrix.revisions,
    layer: matrix.layers,
    scheme: matrix.schemes,
    hardware: matrix.hardware,
    software: matrix.software.map((name) => ({ name })),
  };
  return Object.entries(known)
    .filter(([key, list]) => state[key] && !named(list, state[key]))
    .map(([key]) => `The link asks for “${state[key]}”, which this site doesn't have. `);
}

const softwareOf = (state) =>
  matrix.software.includes(state.software) ? state.software : matrix.software[0];
