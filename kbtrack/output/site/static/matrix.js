// The front page.
"use strict";

const table = byId("matrix");
let view;

function readView() {
  const state = readState();
  const scheme = named(matrix.schemes, state.scheme);
  const hardware = named(matrix.hardware, state.hardware);
  const revision = named(matrix.revisions, state.rev) ?? named(matrix.revisions, matrix.pin);
  const other = named(matrix.revisions, state.compare);
  const comparable = other?.maker === revision.maker;
  const layer = named(matrix.layers, scheme?.layer ?? state.layer) ?? matrix.layers[0];
  const only = comparable && state.only === "changed";
  const { found, problems } = findHardware(state.gpu ?? "");
  return {
    revision,
    other,
    comparable,
    layer,
    only,
    software: softwareOf(state),
    gpu: state.gpu ?? "",
    found,
    rows: matrix.hardware.filter(({ name }) => !found.size || found.has(name)),
    schemes: only ? matrix.schemes : schemesOf(layer),
    chosen: scheme && hardware ? { scheme, hardware } : null,
    problems: [...strangers(state), ...problems],
  };
}

// The revision is always written out, so that a shared link outlives a move of the pin.
function viewState() {
  return {
    rev: view.revision.name,
    compare: view.other?.name,
    only: view.only && "changed",
    layer: view.layer.name,
    software: view.software,
    gpu: view.gpu,
    scheme: view.chosen?.scheme.name,
    hardware: view.chosen?.hardware.name,
  };
}

function cellElement(scheme, hardware) {
  const cell = cellNumber(scheme, hardware, view.software);
  const [mark, other] = [markOf(view.revision, cell), difference(view, cell)];
  const change = other ? `; in ${view.other.name}: ${other.mark.text}` : "";
  const state = other ? (other.changed ? " changed" : " relabelled") : "";
  const button = element(
    "button",
    {
      type: "button",
      class: `cell ${mark.kind}${state}`,
      tabindex: -1,
      title: mark.text + change,
      "aria-label": `${scheme.title} on ${deviceTitle(hardware, view.found)}: ${mark.text}${change}`,
      "data-scheme": scheme.name,
      "data-hardware": hardware.name,
    },
    element("span", { class: "mark" }, markContent(mark)),
    other && element("s", { class: "mark" }, markContent(other.mark)),
  );
  return element("td", {}, button);
}

function wholeTable() {
  const titles = view.schemes.map((s) => element("th", { scope: "col", title: s.name }, s.title));
  const row = (hardware) => {
    const cells = view.schemes.map((scheme) => cellElement(scheme, hardware));
    return element("tr", {}, hardwareHeader(hardware, view.found), cells);
  };
  return [
    element("thead", {}, element("tr", {}, element("th", { scope: "col" }, "Hardware"), titles)),
    ...hardwareBodies(view.rows, view.schemes.length, row),
  ];
}

// One row for each cell that differs, in all layers, so that none lies off to the side.
function changedTable() {
  return view.rows.flatMap((hardware) => {
    const rows = view.schemes.flatMap((scheme) => {
      const cell = cellNumber(scheme, hardware, view.software);
      if (!difference(view, cell)) return [];
      const layer = element("span", { class: "products" }, layerOf(scheme).title);
      const title = element("th", { scope: "row" }, element("span", { class: "name" }, scheme.title), layer);
      const causes = element("td", { class: "causes" }, causesOf(view, cell).join(" "));
      return element("tr", {}, title, cellElement(scheme, hardware), causes);
    });
    if (!rows.length && !view.found.size) return [];
    const title = deviceTitle(hardware, view.found) + (rows.length ? "" : ": no change");
    const header = element("th", { scope: "rowgroup", colspan: 3 }, title);
    return element("tbody", {}, element("tr", { class: "device" }, header), rows);
  });
}

function drawTable() {
  table.replaceChildren(...(view.only ? changedTable() : wholeTable()));
  table.classList.toggle("comparing", view.comparable && !view.only);
  table.classList.toggle("list", view.only);
  showLegendOf(table);
}

function drawStatus() {
  const dashed = table.querySelector(".relabelled") ? [". A dashed cell keeps its outcome."] : [];
  byId("status").replaceChildren(...view.problems, ...comparisonText(view, viewState()), ...dashed);
}

function chosenButton() {
  const { scheme, hardware } = viewState();
  return [...table.querySelectorAll(".cell")].find(
    ({ dataset }) => dataset.scheme === scheme && dataset.hardware === hardware,
  );
}

// The table is one stop for the Tab key, and the arrow keys move within it.
function makeTabStop(button) {
  table.querySelector('.cell[tabindex="0"]')?.setAttribute("tabindex", -1);
  button?.setAttribute("tabindex", 0);
}

function drawControls() {
  const state = viewState();
  for (const id of ["layer", "rev", "compare", "software"]) byId(id).value = state[id] ?? "";
  byId("layer").parentElement.hidden = view.only || matrix.layers.length < 2;
  byId("only-label").hidden = !view.comparable;
  byId("only").checked = view.only;
  showSearch(view.gpu);
}

function draw() {
  const before = view;
  const drawn = (view = readView());
  drawControls();
  const shown = ({ revision, other, only, layer, software, gpu }) =>
    JSON.stringify([revision.name, other?.name, only || layer.name, software, gpu]);
  if (!before || shown(before) !== shown(view)) drawTable();
  drawStatus();
  table.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const button = chosenButton();
  button?.setAttribute("aria-current", "true");
  makeTabStop(button ?? table.querySelector('.cell[tabindex="0"]') ?? table.querySelector(".cell"));
  drawPanel(view, () => view === drawn);
  if (!before) reveal(button);
  // The table never moves for the panel, so the panel keeps out of the cell's way.
  const right = button?.getBoundingClientRect().right ?? 0;
  panel.classList.toggle("left", right > innerWidth - panel.offsetWidth);
}

const reveal = (button) => button?.scrollIntoView({ block: "nearest", inline: "nearest" });

function moveFocus(event) {
  const cells = [...table.querySelectorAll(".cell")];
  const [at, width] = [cells.indexOf(event.target), view.only ? 1 : view.schemes.length];
  const column = at % width;
  const steps = {
    ArrowLeft: column ? -1 : 0,
    ArrowRight: column < width - 1 ? 1 : 0,
    ArrowUp: -width,
    ArrowDown: width,
    Home: -column,
    End: width - 1 - column,
  };
  if (!(event.key in steps) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const next = cells[at + steps[event.key]] ?? event.target;
  makeTabStop(next);
  next.focus({ preventScroll: true });
  reveal(next);
}

const NO_CELL = { scheme: "", hardware: "" };

function closePanel() {
  const button = chosenButton();
  change(NO_CELL, { replace: true });
  button?.focus({ preventScroll: true });
}

const revisionOptions = matrix.revisions
  .map(({ name }) => [name, name === matrix.pin ? `${name} (pinned)` : name])
  .reverse();
fillSelect("rev", revisionOptions);
fillSelect("compare", [["", "nothing"], ...revisionOptions]);
fillSelect(
  "layer",
  matrix.layers.map(({ name, title }) => [name, title]),
);
fillSelect(
  "software",
  matrix.software.map((name) => [name, name]),
);
const setState = followState(draw);
const change = (changes, options) => setState({ ...viewState(), ...changes }, options);

const controls = {
  rev: ({ value }) => ({ rev: value }),
  software: ({ value }) => ({ software: value }),
  layer: ({ value }) => ({ layer: value, ...NO_CELL }),
  compare: ({ value }) => ({ compare: value, ...(view.other ? {} : { only: "changed" }) }),
  only: ({ checked }) => ({ only: checked && "changed" }),
};
for (const [id, changes] of Object.entries(controls)) {
  byId(id).addEventListener("change", ({ target }) => change(changes(target)));
}
watchFinder((gpu) => change({ gpu }, { replace: true }));
table.addEventListener("keydown", moveFocus);
table.addEventListener("click", ({ target }) => {
  const button = target.closest(".cell");
  if (!button) return;
  // Looking through cells is one step of the browser's history.
  change({ ...button.dataset }, { replace: Boolean(view.chosen || history.state?.browsing) });
  history.replaceState({ browsing: true }, "");
  panel.focus({ preventScroll: true });
});
byId("close").addEventListener("click", closePanel);
addEventListener("keydown", ({ key }) => key === "Escape" && view.chosen && closePanel());
