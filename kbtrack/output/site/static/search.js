// Finds the entries that hold every word, those with the words in their titles first.
// A GPU's name also finds what applies to that GPU.
"use strict";

const MOST_RESULTS = 100;
const entries = kbtrack.data.get("data/search.js");
const input = byId("query");

const patternOf = (word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

// What must be found: each a pattern, and for a GPU's name also the hardware that it means.
function wishesOf(query) {
  const words = query.match(/[^\s,;]+/g) ?? [];
  const wishes = [];
  while (words.length) {
    const names = (length) => termsOf(words.slice(0, length).join(" "));
    const isOneName = (length) => names(length).length === 1 && names(length)[0].hardware;
    const length = [4, 3, 2, 1].find((most) => most <= words.length && isOneName(most));
    const hardware = length ? names(length)[0].hardware : [];
    const source = words.splice(0, length ?? 1).map(patternOf).join("\\s*");
    wishes.push({ source, pattern: new RegExp(source, "i"), hardware });
  }
  return wishes;
}

function score({ title, text, status = "", hardware = [], wins = [] }, wishes) {
  const points = wishes.map((wish) => {
    const among = (names) => wish.hardware.some((name) => names.includes(name));
    if (title.search(wish.pattern) === 0) return 4;
    if (wish.pattern.test(title) || among(wins)) return 3;
    return among(hardware) || wish.pattern.test(`${text} ${status}`) ? 1 : 0;
  });
  return points.includes(0) ? 0 : points.reduce((a, b) => a + b);
}

function highlighted(text, any) {
  return text.split(any).map((part, index) => (index % 2 ? element("mark", {}, part) : part));
}

function excerpt(text, any) {
  const from = text.search(any) > 160 ? text.search(any) - 80 : 0;
  return `${from ? "…" : ""}${text.slice(from, from + 220)}${from + 220 < text.length ? "…" : ""}`;
}

function resultItem({ kind, title, address, text, status }, any) {
  return element(
    "li",
    {},
    element("a", { href: address }, highlighted(title, any)),
    " ",
    element("span", { class: "badge is-untracked" }, kind),
    " ",
    status && element("span", { class: `badge status is-${status.replaceAll(" ", "-")}` }, status),
    element("p", {}, highlighted(excerpt(text, any), any)),
  );
}

function draw() {
  const words = wishesOf(input.value);
  const any = new RegExp(`(${words.map(({ source }) => source).join("|")})`, "i");
  const found = (words.length ? entries : [])
    .map((entry) => [score(entry, words), entry])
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
