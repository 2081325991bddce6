// What every interactive page needs: data, elements, and the state in the URL.
"use strict";

const kbtrack = {
  data: new Map(),

  // Data comes as scripts, because a page on file:// may not fetch.
  load(path) {
    if (this.data.has(path)) return Promise.resolve(this.data.get(path));
    return new Promise((resolve, reject) => {
      const script = document.createElement("script");
      script.src = encodeURI(path);
      script.onload = () => resolve(this.data.get(path));
      script.onerror = () => reject(new Error(`Could not load ${path}.`));
      document.head.append(script);
    });
  },
};

const byId = (id) => document.getElementById(id);

// Children that are strings become text, never markup.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

const readState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function stateHash(state) {
  return `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
}

// Calls `draw` now and whenever the URL changes, and returns the function that changes the state.
function followState(draw) {
  addEventListener("popstate", () => draw());
  // The link's own fragment would replace the state.
  document.querySelector(".skip").addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector("main input, main select").focus();
  });
  draw();
  return (state, { replace = false } = {}) => {
    const hash = stateHash(state);
    if (replace || hash === location.hash) history.replaceState(history.state, "", hash);
    else history.pushState(null, "", hash);
    draw();
  };
}
