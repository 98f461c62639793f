"use strict";
const form = document.getElementById("filter");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const squares = all("#map i");
const groupOf = new Map(squares.map((i) => [i.title, i.closest("div").dataset.group]));
const wholeNames = new Set([...groupOf].flat().map((name) => name.toLowerCase()));

// A node's or a class's whole name means that one alone: gpu1 is not gpu10.
function nodeMatches(node, word) {
  const names = [node, groupOf.get(node) ?? ""].map((name) => name.toLowerCase());
  return names.some((name) => (wholeNames.has(word) ? name === word : name.includes(word)));
}

function apply() {
  const words = form.elements.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = (state) => form.elements[state].checked;
  const shown = new Set();

  // The nodes that match each word that the text does not.
  function matching(nodes, text) {
    const rest = words.filter((word) => wholeNames.has(word) || !text.toLowerCase().includes(word));
    return nodes.filter((node) => rest.every((word) => nodeMatches(node, word)));
  }

  for (const row of all("#findings tbody tr")) {
    const text = all(".check, .said", row).map((cell) => cell.textContent).join(" ");
    const nodes = wanted(row.dataset.state) ? matching(row.dataset.nodes.split(" "), text) : [];
    row.hidden = !nodes.length;
    nodes.forEach((node) => shown.add(node));
  }
  for (const square of squares) {
    if (wanted(square.classList[0]) && matching([square.title], "").length) shown.add(square.title);
    square.classList.toggle("dim", !shown.has(square.title));
  }
  for (const row of all("#grid tbody tr")) {
    row.hidden = !row.dataset.nodes.split(" ").some((node) => shown.has(node));
  }
  const groups = new Set([...shown].map((node) => groupOf.get(node)));
  for (const row of all("#matrix tbody tr")) {
    const text = row.closest("table").tHead.textContent + row.textContent;
    const said = words.every((word) => !wholeNames.has(word) && text.toLowerCase().includes(word));
    row.hidden = !said && !groups.has(row.dataset.group);
  }
  for (const note of all(".none")) {
    note.hidden = all("tbody tr", note.parentElement).some((row) => !row.hidden);
  }
}

function search(words) {
  form.elements.words.value = form.elements.words.value === words ? "" : words;
  apply();
}

form.addEventListener("input", apply);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", ({ target }) => {
  if (target.matches("#map i")) search(target.title);
  if (target.matches(".cell[title]")) {
    const node = target.parentElement.dataset.nodes.split(" ")[0];
    search(target.matches(".passed") ? node : `${node} ${target.title}`);
  }
});
form.elements.words.value ||= decodeURIComponent(location.hash.slice(1));
apply();
