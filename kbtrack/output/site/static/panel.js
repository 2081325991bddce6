// The panel that gives one cell's reasons.
"use strict";

const panel = byId("panel");

function historyOf(cell, { scheme, hardware }, software) {
  const items = runsOf(cell).map((run) =>
    element(
      "li",
      {},
      element("strong", {}, runSpan(run)),
      `: ${run.mark.text}`,
      run.cause && element("p", {}, `Cause: ${run.cause}.`),
    ),
  );
  const href = `timeline.html${stateHash({ scheme: scheme.name, hardware: hardware.name, software })}`;
  return [
    element("h3", {}, "Across the snapshots"),
    element("ul", { class: "items" }, items.reverse()),
    element("p", {}, element("a", { href }, "Open the timeline")),
  ];
}

// `isCurrent` tells whether the view is still wanted once its data has loaded.
async function drawPanel(view, isCurrent) {
  const { chosen, revision, software } = view;
  const body = byId("panel-body");
  panel.hidden = !chosen;
  document.body.classList.toggle("with-panel", Boolean(chosen));
  if (!chosen) return;
  const { scheme, hardware } = chosen;
  const cell = cellNumber(scheme, hardware, software);
  byId("panel-title").textContent = `${scheme.title} on ${deviceTitle(hardware, view.found)}`;
  const about = [layerOf(scheme).title, scheme.name, `vLLM ${revision.name}`, `${software} software`];
  if (scheme.preset && !scheme.name.endsWith(scheme.preset)) about.push(`as in ${scheme.preset}`);
  byId("panel-about").textContent = about.join(" · ");
  body.replaceChildren("Loading…");
  const file = `${revision.details}.${matrix.layers.indexOf(layerOf(scheme))}.js`;
  const details = await kbtrack.load(file).catch((error) => error);
  if (!isCurrent()) return;
  if (details instanceof Error) return body.replaceChildren(details.message);
  // kbtrack rendered and escaped these lines like any of its pages.
  const lines = details.panels[details.cells[cell]] ?? [];
  body.innerHTML = lines.map((line) => details.lines[line]).join("\n");
  const other = difference(view, cell)?.mark;
  if (other) body.prepend(element("p", { class: "notice" }, `In ${view.other.name}: ${other.text}`));
  body.append(...historyOf(cell, chosen, software));
  panel.scrollTop = 0;
}
