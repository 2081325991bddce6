// Narrows the pages about changes to some GPUs.
"use strict";

function draw() {
  const gpu = readState().gpu ?? "";
  const { found, problems } = findHardware(gpu);
  showSearch(gpu);
  byId("status").replaceChildren(...problems);
  for (const device of document.querySelectorAll(".device")) {
    const { hardware, usual, unfold } = device.dataset;
    device.hidden = found.size ? !found.has(hardware) : usual === undefined;
    const [title, products] = [device.querySelector("[data-title]"), found.get(hardware) ?? []];
    title.textContent = products.length ? `${products.join(", ")} (${hardware})` : title.dataset.title;
    if (found.size && unfold !== undefined) device.open = found.size <= 5;
  }
  for (const list of document.querySelectorAll(".without-gpu")) list.hidden = found.size > 0;
}

if (byId("gpu")) {
  const setState = followState(draw);
  watchFinder((gpu) => setState({ gpu }, { replace: true }));
}
