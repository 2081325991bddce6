// The winner for a scheme and a machine, across all snapshots.
"use strict";

let view;

function readView() {
  const state = readState();
  const scheme = named(matrix.schemes, state.scheme) ?? matrix.schemes[0];
  const software = softwareOf(state);
  // Left to choose, show the hardware to which the most happened.
  const length = (hardware) => runsOf(cellNumber(scheme, hardware, software)).length;
  const busiest = matrix.hardware.reduce((a, b) => (length(b) > length(a) ? b : a));
  const hardware = named(matrix.hardware, state.hardware) ?? busiest;
  return { scheme, hardware, software, problems: strangers(state) };
}

function viewState(hardware = view.hardware) {
  return { scheme: view.scheme.name, hardware: hardware.name, software: view.software };
}

function cellLink(run, hardware, attributes, content) {
  const href = `index.html${stateHash({ rev: run.revisions.at(-1).name, ...viewState(hardware) })}`;
  return element("a", { href, class: `cell ${run.mark.kind}`, ...attributes }, content);
}

function runItem(run) {
  const [first] = run.revisions;
  const mark = { ...run.mark, label: run.mark.text, detour: "" };
  const cause = run.cause && [
    `Cause: ${run.cause}. `,
    element("a", { href: first.changes + stateHash({ gpu: view.hardware.name }) }, `Changes in ${first.name}`),
  ];
  const date = element("span", { class: "quiet" }, first.date);
  return element(
    "li",
    {},
    element("div", { class: "when" }, element("strong", {}, runSpan(run)), " ", date),
    element(
      "div",
      {},
      cellLink(run, view.hardware, {}, element("span", { class: "mark" }, markContent(mark))),
      cause && element("p", {}, cause),
    ),
  );
}

function overviewRow(hardware) {
  const cells = runsOf(cellNumber(view.scheme, hardware, view.software)).map((run) => {
    const title = `${hardware.name}, ${runSpan(run)}: ${run.mark.text}`;
    const content = element("span", { class: "mark" }, markContent(run.mark));
    const link = cellLink(run, hardware, { title, "aria-label": title }, content);
    return element("td", { colspan: run.revisions.length }, link);
  });
  const attributes = hardware === view.hardware ? { "aria-current": "true" } : {};
  return element("tr", attributes, hardwareHeader(hardware), cells);
}

function draw() {
  view = readView();
  for (const [id, value] of Object.entries(viewState())) byId(id).value = value;
  byId("status").replaceChildren(...view.problems);
  const runs = runsOf(cellNumber(view.scheme, view.hardware, view.software));
  byId("runs").replaceChildren(...runs.map(runItem));
  byId("overview-title").textContent = `${view.scheme.title} · ${layerOf(view.scheme).title}, on all hardware`;
  const titles = ["Hardware", ...matrix.revisions.map(({ name }) => name)];
  const header = titles.map((title) => element("th", { scope: "col" }, title));
  byId("overview").replaceChildren(
    element("thead", {}, element("tr", {}, header)),
    ...hardwareBodies(matrix.hardware, matrix.revisions.length, overviewRow),
  );
  showLegendOf(byId("overview"));
}

byId("scheme").replaceChildren(
  ...matrix.layers.map((layer) => {
    const options = schemesOf(layer).map(({ name, title }) => new Option(title, name));
    return element("optgroup", { label: layer.title }, options);
  }),
);
fillSelect(
  "hardware",
  matrix.hardware.map((hardware) => [hardware.name, deviceTitle(hardware)]),
);
fillSelect(
  "software",
  matrix.software.map((name) => [name, name]),
);
const setState = followState(draw);
for (const id of ["scheme", "hardware", "software"]) {
  byId(id).addEventListener("change", ({ target }) =>
    setState({ ...viewState(), [id]: target.value }),
  );
}
