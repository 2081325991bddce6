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

const markOf = (revision, cell) => matrix.marks[revision.cells[cell]] ?? NO_MARK;

// The stretches of snapshots over which a cell keeps its mark, oldest first.
function runsOf(cell) {
  const runs = [];
  for (const revision of matrix.revisions) {
    const mark = markOf(revision, cell);
    if (runs.at(-1)?.mark === mark) runs.at(-1).revisions.push(revision);
    else runs.push({ mark, revisions: [revision], cause: matrix.causes[revision.causes[cell]] });
  }
  return runs;
}

function runSpan({ revisions }) {
  const [first, last] = [revisions[0].name, revisions.at(-1).name];
  return first === last ? first : `${first} – ${last}`;
}

// A long name may break between its words.
function breakable(name) {
  return name.split(/(?<=[a-z])(?=[A-Z]\w{3})/).flatMap((word) => [word, element("wbr", {})]);
}

function markContent(mark) {
  const sign = element("span", { class: "sign", "aria-hidden": "true" }, mark.sign);
  return [sign, element("span", { class: "label" }, breakable(mark.label))];
}

// As many names as fit beside the hardware's own.
function fewProducts(products) {
  const fits = (_, index) => !index || products.slice(0, index + 1).join(", ").length < 16;
  return products.filter(fits).join(", ");
}

function hardwareHeader(hardware, products = hardware.products) {
  return element(
    "th",
    { scope: "row", title: hardware.products.join(", ") },
    element("span", { class: "name" }, hardware.name),
    " ",
    element("span", { class: "products" }, fewProducts(products)),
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
