"use strict";

const byId = (id) => document.getElementById(id);
const ledger = byId("features");
const body = ledger.tBodies[0];
const card = byId("card");
const visibleRows = () => [...body.rows].filter((row) => !row.hidden);
const nameOf = (row) => row.cells[0].textContent;
let openRow = null;

function filterLedger() {
  const words = byId("search").value.trim().toLowerCase();
  const status = byId("status").value;
  const onePerCluster = byId("representatives").checked;
  for (const row of body.rows) {
    const named = [0, 1].some((k) => row.cells[k].textContent.toLowerCase().includes(words));
    row.hidden =
      !named ||
      (status !== "" && row.dataset.note !== status) ||
      (onePerCluster && !("representative" in row.dataset));
  }
  byId("shown").value = `${visibleRows().length} of ${body.rows.length}`;
}

function sortLedger(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const alphabet = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => {
    const [x, y] = [a.dataset.value, b.dataset.value];
    if (x === undefined) return sign * alphabet.compare(a.textContent, b.textContent);
    // A missing value comes last in either direction.
    return x === "" || y === "" ? (x === "") - (y === "") : sign * (x - y);
  };
  const column = heading.cellIndex;
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
}

function openCard(row) {
  openRow = row;
  byId("card-body").replaceChildren(byId(`card-${row.dataset.card}`).content.cloneNode(true));
  history.replaceState(null, "", `#feature=${encodeURIComponent(nameOf(row))}`);
  if (!card.open) card.showModal();
  card.scrollTop = 0;
}

function stepCard(step) {
  const rows = visibleRows();
  if (rows.length) openCard(rows.at((rows.indexOf(openRow) + step) % rows.length));
}

function openLinkedCard() {
  const name = new URLSearchParams(location.hash.slice(1)).get("feature");
  const row = [...body.rows].find((candidate) => nameOf(candidate) === name);
  if (row) openCard(row);
}

function showFold() {
  for (const view of document.querySelectorAll("[data-fold]")) {
    view.hidden = view.dataset.fold !== byId("fold").value;
  }
}

for (const id of ["search", "status", "representatives"]) {
  byId(id).addEventListener("input", filterLedger);
}
for (const heading of ledger.tHead.rows[0].cells) {
  heading.addEventListener("click", () => sortLedger(heading));
}
for (const row of body.rows) row.addEventListener("click", () => openCard(row));
for (const button of card.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => stepCard(Number(button.dataset.step)));
}
card.addEventListener("click", (event) => event.target === card && card.close());
card.addEventListener("close", () => history.replaceState(null, "", "#ledger"));
byId("fold")?.addEventListener("input", showFold);
addEventListener("hashchange", openLinkedCard);
// A browser that reloads the page restores its controls just before this event.
addEventListener("pageshow", () => {
  filterLedger();
  showFold();
  openLinkedCard();
});
