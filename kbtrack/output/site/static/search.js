// Finds the entries that hold every word, those with the words in their titles first.
"use strict";

const MOST_RESULTS = 100;
const entries = kbtrack.data.get("data/search.js");
const input = byId("query");

const patternOf = (word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

function score({ title, text }, patterns) {
  const inTitle = patterns.filter((pattern) => pattern.test(title));
  const all = patterns.every((pattern) => inTitle.includes(pattern) || pattern.test(text));
  return all ? 1 + inTitle.length : 0;
}

function highlighted(text, any) {
  return text.split(any).map((part, index) => (index % 2 ? element("mark", {}, part) : part));
}

function excerpt(text, any) {
  const from = Math.max(text.search(any) - 80, 0);
  return `${from ? "…" : ""}${text.slice(from, from + 220)}${from + 220 < text.length ? "…" : ""}`;
}

function resultItem({ kind, title, address, text }, any) {
  return element(
    "li",
    {},
    element("a", { href: address }, highlighted(title, any)),
    " ",
    element("span", { class: "badge is-untracked" }, kind),
    element("p", {}, highlighted(excerpt(text, any), any)),
  );
}

function draw() {
  const words = (input.value.match(/\S+/g) ?? []).map(patternOf);
  const patterns = words.map((word) => new RegExp(word, "i"));
  const any = new RegExp(`(${words.join("|")})`, "i");
  const found = (words.length ? entries : [])
    .map((entry) => [score(entry, patterns), entry])
    .filter(([points]) => points)
    .sort(([a], [b]) => b - a);
  const cut = found.length > MOST_RESULTS ? `; the first ${MOST_RESULTS} are shown` : "";
  byId("status").textContent = words.length ? `${counted(found.length, "result")}${cut}.` : "";
  byId("results").replaceChildren(
    ...found.slice(0, MOST_RESULTS).map(([, entry]) => resultItem(entry, any)),
  );
}

input.value = new URLSearchParams(location.search).get("q") ?? "";
input.addEventListener("input", () => {
  history.replaceState(null, "", `?${new URLSearchParams({ q: input.value })}`);
  draw();
});
draw();
