// Finds hardware by its names. kbtrack wrote the table, so these are the command line's names.
"use strict";

const hardwareTable = kbtrack.data.get("data/hardware.js");
const IGNORED = new RegExp(`^(?: ?(?:${hardwareTable.ignored})){1,8}$`);
const LONGEST_NAME = 8;

// As devices.table.fold: no case and no spacing, but for a gap between two numbers.
const fold = (text) =>
  text
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .replace(/(?<!\d) | (?!\d)/g, "");

const lookUp = (table, key) => (Object.hasOwn(table, key) ? table[key] : undefined);

// A count or an edition may touch a name, as in 8xH100 and H100SXM.
function glued(key) {
  const bare = key.replace(/^\d{1,3}x/, "");
  for (let end = bare.length; end > 1; end--) {
    const [name, rest] = [bare.slice(0, end), bare.slice(end)];
    const splitsNumber = /^\d\d$/.test(bare.slice(end - 1, end + 1));
    const fits = !rest || rest === "s" || (IGNORED.test(rest) && !splitsNumber);
    if (fits && lookUp(hardwareTable.names, name)) return name;
  }
}

// The longest name at the start of some words.
function firstTerm(words) {
  const keys = words.slice(0, LONGEST_NAME).map((_, last) => fold(words.slice(0, last + 1).join(" ")));
  for (const table of ["names", "makers"]) {
    const last = keys.findLastIndex((key) => lookUp(hardwareTable[table], key));
    const key = keys[last];
    if (key) return { length: last + 1, key, hardware: hardwareTable[table][key], table };
  }
  const key = glued(keys[0]);
  if (key) return { length: 1, key, hardware: hardwareTable.names[key] };
  const ignored = keys.slice(0, 3).findIndex((key) => IGNORED.test(key));
  return { length: Math.max(ignored + 1, 1), ignored: ignored >= 0 };
}

// The pieces of a text. Those that name hardware have `hardware`.
function termsOf(text) {
  return text.split(/[,;]/).flatMap((part) => {
    const words = part.replace(/\((r|tm)\)|[®™]/gi, "").match(/[\p{L}\p{N}]+/gu) ?? [];
    const terms = [];
    while (words.length) {
      const term = firstTerm(words);
      terms.push({ ...term, text: words.splice(0, term.length).join(" ") });
    }
    // In "NVIDIA H100" the maker only introduces the name.
    return terms.map((term, index) => {
      const next = terms.slice(index + 1).find(({ ignored }) => !ignored);
      const introduces = next && (next.hardware?.every((name) => term.hardware?.includes(name)) ?? true);
      return term.table === "makers" && introduces ? { text: term.text, ignored: true } : term;
    });
  });
}

function notUnderstood(text) {
  const products = Object.entries(hardwareTable.products);
  const [, guess] = products.find(([key]) => key.startsWith(fold(text))) ?? [];
  return `No hardware is called “${text}”${guess ? `; did you mean ${guess}?` : "."} `;
}

// The hardware that a search means, each with the products that were named, and what was left out.
function findHardware(search) {
  const [found, problems, terms] = [new Map(), [], termsOf(search)];
  const understood = terms.some(({ hardware }) => hardware);
  for (const { text, key, hardware, ignored } of terms) {
    const known = hardware?.filter((name) => hardwareTable.known.includes(name)) ?? [];
    const product = lookUp(hardwareTable.products, key);
    for (const name of known) found.set(name, [...(found.get(name) ?? []), ...(product ? [product] : [])]);
    if (!hardware && !(ignored && understood)) problems.push(notUnderstood(text));
    else if (hardware && !known.length)
      problems.push(
        `“${text}” is ${hardware.join(" or ")}, which the snapshots don't hold; ` +
          "“kbtrack select” answers for it. ",
      );
  }
  if (problems.length) problems.push(found.size ? "That is left out. " : "No filter is applied. ");
  return { found, problems };
}

// Connects the box "Find a GPU" and the fleet's button. `apply` gets the new search.
function watchFinder(apply) {
  const [box, fleet] = [byId("gpu"), byId("fleet")];
  box.addEventListener("input", () => apply(box.value));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !box.value) return;
    event.preventDefault();
    event.stopPropagation();
    apply("");
  });
  fleet.hidden = !hardwareTable.fleet;
  fleet.addEventListener("click", () => apply(hardwareTable.fleet));
}

// The search stays in the box, and goes along to the other pages that have one.
function showSearch(gpu) {
  if (byId("gpu").value !== gpu) byId("gpu").value = gpu;
  const links = 'nav a[href$="index.html"], nav a[href$="changes.html"], [data-keeps-gpu]';
  for (const link of document.querySelectorAll(links)) {
    link.dataset.keepsGpu ??= "";
    const state = Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
    const kept = gpu || (link.dataset.keepsGpu === "or-fleet" ? hardwareTable.fleet : "");
    link.href = link.href.split("#")[0] + stateHash({ ...state, gpu: kept }).replace(/^#$/, "");
  }
}
