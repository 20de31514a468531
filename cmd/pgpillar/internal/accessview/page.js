"use strict";
// A browser lays out a long table slowly, so only a screenful of rows is in the page until more are asked for.
const step = 100;
const form = document.querySelector("form");
const { text, cluster, tag } = form.elements;
const tiles = document.querySelectorAll(".tiles button");
const sections = [...document.querySelectorAll(".rows")].map(element => ({
  element,
  body: element.querySelector("tbody"),
  more: element.querySelector("table + button"),
  limit: step,
  rows: [...element.querySelectorAll("tbody tr")].map(row => {
    const cells = [...row.cells].map(cell => cell.textContent);
    return { row, cluster: cells[0], text: cells.join("\n").toLowerCase(), tags: (row.dataset.tags ?? "").split(" ") };
  }),
}));

function show(printing) {
  const words = text.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = cluster.selectedIndex > 0 ? cluster.selectedOptions[0].textContent : "";
  const filters = [words.length && `"${text.value}"`, chosen, tag.value && tag.selectedOptions[0].textContent].filter(Boolean);
  let total = 0;
  for (const { element, body, more, limit, rows } of sections) {
    const found = rows.filter(r => (!chosen || r.cluster === chosen) && (!tag.value || r.tags.includes(tag.value)) && words.every(word => r.text.includes(word)));
    total += found.length;
    element.hidden = filters.length > 0 && found.length === 0;
    element.querySelector("small").textContent = filters.length ? `${found.length} of ${rows.length}` : rows.length;
    if (body) {
      const shown = printing ? found : found.slice(0, limit);
      body.replaceChildren();
      shown.forEach(r => body.append(r.row));
      more.hidden = shown.length === found.length;
      more.textContent = `Show more (${found.length - shown.length} left)`;
    }
  }
  tiles.forEach(tile => tile.setAttribute("aria-pressed", tile.value === tag.value));
  document.getElementById("status").textContent = filters.length ? `Filtered by ${filters.join(", ")}: ${total} ${total === 1 ? "row" : "rows"}.` : "";
}

function filter() {
  sections.forEach(section => { section.limit = step; });
  show(false);
}

form.addEventListener("input", filter);
form.addEventListener("reset", () => setTimeout(filter));
form.addEventListener("submit", event => event.preventDefault());
tiles.forEach(tile => tile.addEventListener("click", () => { tag.value = tag.value === tile.value ? "" : tile.value; filter(); }));
sections.forEach(section => section.more?.addEventListener("click", () => { section.limit *= 5; show(false); }));
addEventListener("beforeprint", () => show(true));
addEventListener("afterprint", () => show(false));
form.hidden = false;
show(false);
