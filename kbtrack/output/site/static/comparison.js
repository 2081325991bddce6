// Two revisions side by side. Which outcomes changed was decided by kbtrack's diff.
"use strict";

// The other revision's mark, if the cell differs there. `changed` tells whether its outcome does.
function difference({ revision, other, comparable }, cell) {
  const [now, then] = [revision.cells[cell], comparable && other.cells[cell]];
  if (!now || !then || (now.mark === then.mark && now.outcome === then.outcome)) return null;
  return { mark: then.mark, changed: now.outcome !== then.outcome };
}

// The causes of what happened to a cell between the two revisions.
function causesOf({ revision, other }, cell) {
  const places = [revision, other].map((one) => matrix.revisions.indexOf(one));
  const between = matrix.revisions.slice(Math.min(...places) + 1, Math.max(...places) + 1);
  return between
    .filter(({ causes }) => causes.has(cell))
    .map(({ name, causes }) => `${between.length > 1 ? `${name}: ` : "Cause: "}${causes.get(cell)}.`);
}

function countChanges(view, schemes, hardware, software) {
  const cells = schemes.flatMap((s) => hardware.map((h) => cellNumber(s, h, software)));
  return cells.filter((cell) => difference(view, cell)?.changed).length;
}

// What is shown, and links to the changes that the controls hide.
function comparisonText(view, state) {
  const { revision, other, schemes, rows, software } = view;
  if (!other) return [];
  if (!view.comparable) return ["These snapshots come from different analysers: not compared."];
  const link = (changes, text) => element("a", { href: stateHash({ ...state, ...changes }) }, text);
  const here = countChanges(view, schemes, rows, software);
  const total = matrix.software
    .map((name) => countChanges(view, matrix.schemes, matrix.hardware, name))
    .reduce((a, b) => a + b);
  const elsewhere = [
    ...(view.only ? [] : matrix.layers.filter((layer) => layer !== view.layer)).map((layer) => [
      countChanges(view, schemesOf(layer), rows, software),
      `in ${layer.title}`,
      { layer: layer.name, scheme: "", hardware: "" },
    ]),
    ...matrix.software
      .filter((name) => name !== software)
      .map((name) => [
        countChanges(view, matrix.schemes, rows, name),
        `with the ${name} software`,
        { software: name, only: "changed" },
      ]),
  ].filter(([number]) => number);
  const uncovered = matrix.layers.filter((layer) => {
    const cell = cellNumber(schemesOf(layer)[0], matrix.hardware[0], software);
    return !revision.cells[cell] || !other.cells[cell];
  });
  const next = matrix.revisions[matrix.revisions.indexOf(other) + 1] === revision;
  const changes = (next ? revision.changes : "changes.html") + (view.gpu && stateHash({ gpu: view.gpu }));
  const shown = here ? `${counted(here, "cell")} here ${here === 1 ? "differs" : "differ"}` : "No cell here differs";
  return [
    element("strong", {}, `${shown} from ${other.name}`),
    `, of ${counted(total, "changed outcome")} in all. `,
    ...elsewhere.flatMap(([number, where, changes]) => [link(changes, `${number} ${where}`), ". "]),
    ...uncovered.map(({ title }) => `${title}: not in both snapshots. `),
    element("a", { href: changes }, "Read what changed"),
  ];
}
