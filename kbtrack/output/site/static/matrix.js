// The front page.
"use strict";

const table = byId("matrix");
const panel = byId("panel");
let view;

function readView() {
  const state = readState();
  const scheme = named(matrix.schemes, state.scheme);
  const hardware = named(matrix.hardware, state.hardware);
  const revision = named(matrix.revisions, state.rev) ?? named(matrix.revisions, matrix.pin);
  const other = named(matrix.revisions, state.compare);
  return {
    revision,
    other,
    comparable: other?.maker === revision.maker,
    software: softwareOf(state),
    gpu: state.gpu ?? "",
    chosen: scheme && hardware ? { scheme, hardware } : null,
    problems: strangers(state),
  };
}

// The revision is always written out, so that a shared link outlives a move of the pin.
function viewState() {
  return {
    rev: view.revision.name,
    compare: view.other?.name,
    software: view.software,
    gpu: view.gpu,
    scheme: view.chosen?.scheme.name,
    hardware: view.chosen?.hardware.name,
  };
}

function otherMark(cell) {
  const mark = view.comparable ? markOf(view.other, cell) : null;
  return mark === markOf(view.revision, cell) ? null : mark;
}

function cellElement(scheme, hardware) {
  const cell = cellNumber(scheme, hardware, view.software);
  const [mark, other] = [markOf(view.revision, cell), otherMark(cell)];
  const change = other ? `; in ${view.other.name}: ${other.text}` : "";
  const button = element(
    "button",
    {
      type: "button",
      class: `cell ${mark.kind}${other ? " changed" : ""}`,
      tabindex: -1,
      title: mark.text + change,
      "aria-label": `${scheme.title} on ${hardware.name}: ${mark.text}${change}`,
      "data-scheme": scheme.name,
      "data-hardware": hardware.name,
    },
    element("span", { class: "mark" }, markContent(mark)),
    other && element("s", { class: "mark" }, markContent(other)),
  );
  return element("td", {}, button);
}

function drawTable() {
  const found = findHardware(view.gpu);
  const matching = matrix.hardware.filter(({ name }) => found.has(name));
  const rows = matching.length ? matching : matrix.hardware;
  const titles = matrix.schemes.map((s) => element("th", { scope: "col", title: s.name }, s.title));
  const row = (hardware) => {
    const products = found.get(hardware.name)?.length ? found.get(hardware.name) : hardware.products;
    const cells = matrix.schemes.map((scheme) => cellElement(scheme, hardware));
    return element("tr", {}, hardwareHeader(hardware, products), cells);
  };
  table.replaceChildren(
    element("thead", {}, element("tr", {}, element("th", { scope: "col" }, "Hardware"), titles)),
    ...hardwareBodies(rows, matrix.schemes.length, row),
  );
  table.classList.toggle("comparing", view.comparable);
  showLegendOf(table);
  const lines = [...view.problems, !matching.length && notFound(found), ...comparison()];
  byId("status").replaceChildren(...lines.filter(Boolean));
}

function notFound(found) {
  if (!view.gpu.trim()) return "";
  const outside = [...found.keys()].join(" or ");
  return outside
    ? `“${view.gpu}” is ${outside}, which the snapshots don't hold; “kbtrack select” answers for it. `
    : `No hardware is called “${view.gpu}”, so all of it is shown. `;
}

function comparison() {
  const { revision, other } = view;
  if (!other) return [];
  if (!view.comparable) return ["These snapshots come from different analysers: not compared."];
  const changed = table.querySelectorAll(".changed").length;
  if (!changed) return [`No cell differs from ${other.name}.`];
  const verb = changed === 1 ? "differs" : "differ";
  const next = matrix.revisions[matrix.revisions.indexOf(other) + 1] === revision;
  return [
    element("strong", {}, `${counted(changed, "cell")} ${verb} from ${other.name}`),
    ". Its answers are struck out. ",
    element("a", { href: next ? revision.changes : "changes.html" }, "Read what changed"),
  ];
}

function historyOf(cell) {
  const { scheme, hardware, software } = viewState();
  const items = runsOf(cell).map((run) =>
    element(
      "li",
      {},
      element("strong", {}, runSpan(run)),
      `: ${run.mark.text}`,
      run.cause && element("p", {}, `Cause: ${run.cause}.`),
    ),
  );
  const href = `timeline.html${stateHash({ scheme, hardware, software })}`;
  return [
    element("h3", {}, "Across the snapshots"),
    element("ul", { class: "items" }, items.reverse()),
    element("p", {}, element("a", { href }, "Open the timeline")),
  ];
}

async function drawPanel() {
  const drawn = view;
  const { chosen, revision, software } = view;
  const body = byId("panel-body");
  panel.hidden = !chosen;
  document.body.classList.toggle("with-panel", Boolean(chosen));
  if (!chosen) return;
  const cell = cellNumber(chosen.scheme, chosen.hardware, software);
  byId("panel-title").textContent = `${chosen.scheme.title} on ${chosen.hardware.name}`;
  byId("panel-about").textContent =
    `${chosen.scheme.name} · vLLM ${revision.name} · ${software} software`;
  body.replaceChildren("Loading…");
  const details = await kbtrack.load(revision.details).catch((error) => error);
  if (view !== drawn) return;
  if (details instanceof Error) return body.replaceChildren(details.message);
  // kbtrack rendered and escaped these lines like any of its pages.
  body.innerHTML = (details.cells[cell] ?? []).map((line) => details.lines[line]).join("\n");
  const other = otherMark(cell);
  if (other) body.prepend(element("p", { class: "notice" }, `In ${view.other.name}: ${other.text}`));
  body.append(...historyOf(cell));
  panel.scrollTop = 0;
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

function draw() {
  const before = view;
  view = readView();
  byId("rev").value = view.revision.name;
  byId("compare").value = view.other?.name ?? "";
  byId("software").value = view.software;
  if (byId("gpu").value !== view.gpu) byId("gpu").value = view.gpu;
  const shown = (own) => [own.revision.name, own.other?.name, own.software, own.gpu, own.problems];
  if (!before || String(shown(before)) !== String(shown(view))) drawTable();
  table.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const button = chosenButton();
  button?.setAttribute("aria-current", "true");
  makeTabStop(button ?? table.querySelector('.cell[tabindex="0"]') ?? table.querySelector(".cell"));
  drawPanel();
  if (before?.gpu === view.gpu || !before) reveal(button);
}

const reveal = (button) => button?.scrollIntoView({ block: "nearest", inline: "nearest" });

function moveFocus(event) {
  const cells = [...table.querySelectorAll(".cell")];
  const [at, width] = [cells.indexOf(event.target), matrix.schemes.length];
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

function closePanel() {
  const button = chosenButton();
  change({ scheme: "", hardware: "" });
  button?.focus();
}

const revisionOptions = matrix.revisions
  .map(({ name }) => [name, name === matrix.pin ? `${name} (pinned)` : name])
  .reverse();
fillSelect("rev", revisionOptions);
fillSelect("compare", [["", "nothing"], ...revisionOptions]);
fillSelect(
  "software",
  matrix.software.map((name) => [name, name]),
);
const setState = followState(draw);
const change = (changes, options) => setState({ ...viewState(), ...changes }, options);

for (const id of ["rev", "compare", "software"]) {
  byId(id).addEventListener("change", ({ target }) => change({ [id]: target.value }));
}
byId("gpu").addEventListener("input", ({ target }) =>
  change({ gpu: target.value }, { replace: true }),
);
table.addEventListener("keydown", moveFocus);
table.addEventListener("click", ({ target }) => {
  const button = target.closest(".cell");
  if (!button) return;
  change({ ...button.dataset });
  panel.focus({ preventScroll: true });
});
byId("close").addEventListener("click", closePanel);
addEventListener("keydown", ({ key }) => key === "Escape" && view.chosen && closePanel());
