"use strict";

// The view lives in the address, as in #ledger&search=value&sort=-ic_mean&feature=momentum.
// A control only changes the address, and `show` makes the page agree with it.

const byId = (id) => document.getElementById(id);
const card = byId("card");
const ledger = byId("features");
const rows = [...ledger.tBodies[0].rows];
const controls = ["search", "status", "representatives", "fold"].map(byId).filter(Boolean);
const defaultFold = document.querySelector("#fold [selected]")?.value;
const nameOf = (row) => row.cells[0].textContent;
const visibleRows = () => [...ledger.tBodies[0].rows].filter((row) => !row.hidden);
let openRow = null;

function currentView() {
  const view = { place: "" };
  for (const part of location.hash.slice(1).split("&")) {
    for (const [key, value] of new URLSearchParams(part)) {
      if (part.includes("=")) view[key] = value;
      else view.place = key;
    }
  }
  return view;
}

function addressWith(changes) {
  const { place, ...rest } = { ...currentView(), ...changes };
  const pairs = new URLSearchParams(Object.entries(rest).filter(([, value]) => value));
  return `#${[encodeURIComponent(place), pairs.toString()].filter(Boolean).join("&")}`;
}

function change(changes, state = history.state) {
  history.replaceState(state, "", addressWith(changes));
  show();
}

function advance(changes, state = null) {
  history.pushState(state, "", addressWith(changes));
  show();
}

function show() {
  const view = currentView();
  for (const control of controls) showControl(control, view[control.id] ?? "");
  filterLedger();
  sort(view.sort ?? "");
  for (const fold of document.querySelectorAll("[data-fold]")) {
    fold.hidden = fold.dataset.fold !== byId("fold").value;
  }
  showCard(view);
}

function showControl(control, value) {
  if (control.type === "checkbox") control.checked = value !== "";
  else if (control.value !== value) control.value = value;
  if (control.selectedIndex < 0) control.value = control.id === "fold" ? defaultFold : "";
}

function filterLedger() {
  const words = byId("search").value.trim().toLowerCase();
  const status = byId("status").value;
  const onePerCluster = byId("representatives").checked;
  for (const row of rows) {
    const names = [nameOf(row), row.querySelector(".family").textContent];
    row.hidden =
      !names.some((name) => name.toLowerCase().includes(words)) ||
      (status !== "" && row.dataset.note !== status) ||
      (onePerCluster && !("representative" in row.dataset));
  }
  byId("shown").value = `${visibleRows().length} of ${rows.length}`;
}

function sort(order) {
  if ((ledger.dataset.sorted ?? "") === order) return;
  ledger.dataset.sorted = order;
  const sign = order.startsWith("-") ? -1 : 1;
  const headings = [...ledger.tHead.rows[0].cells];
  const column = headings.findIndex((heading) => heading.dataset.key === order.replace(/^-/, ""));
  for (const heading of headings) heading.removeAttribute("aria-sort");
  headings[column]?.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const alphabet = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => {
    const [x, y] = [a.dataset.value, b.dataset.value];
    if (x === undefined) return sign * alphabet.compare(a.textContent, b.textContent);
    // A missing value comes last in either direction.
    return x === "" || y === "" ? (x === "") - (y === "") : sign * (x - y);
  };
  const sorted = column < 0 ? rows : [...rows].sort((a, b) => compare(a.cells[column], b.cells[column]));
  ledger.tBodies[0].append(...sorted);
  ledger.parentElement.scrollTop = 0;
}

function showCard({ feature }) {
  const row = rows.find((each) => nameOf(each) === feature) ?? null;
  const notice = byId("unknown");
  notice.hidden = !feature || row !== null;
  if (!notice.hidden) {
    notice.textContent = `This report has no feature named “${feature}”.`;
    notice.scrollIntoView({ block: "center" });
  }
  if (row === openRow && card.open === (row !== null)) return;
  const left = openRow;
  openRow = row;
  if (row) {
    const template = byId(`card-${row.dataset.card}`);
    byId("card-body").replaceChildren(template.content.cloneNode(true));
    if (!card.open) card.showModal();
    card.scrollTop = 0;
  } else {
    card.close();
    // Going back restores the earlier scroll position, so the row waits for that.
    if (left && notice.hidden) setTimeout(() => card.open || focusRow(left));
  }
}

function focusRow(row) {
  if (row.hidden) change({ search: "", status: "", representatives: "" });
  row.querySelector("button").focus({ preventScroll: true });
  const box = row.cells[0].getBoundingClientRect();
  const seen = document.elementFromPoint(box.left + 1, (box.top + box.bottom) / 2);
  if (!row.contains(seen)) row.scrollIntoView({ block: "center" });
}

function openCard(row) {
  change({ place: "ledger", feature: "" });
  advance({ feature: nameOf(row) }, { overListing: true });
}

function stepCard(step) {
  const shown = visibleRows();
  if (shown.length) change({ feature: nameOf(shown.at((shown.indexOf(openRow) + step) % shown.length)) });
}

// A card that a link opened has no earlier entry on this page to go back to.
function leaveCard() {
  if (card.open || !openRow) return;
  if (history.state?.overListing) history.back();
  else change({ place: "ledger", feature: "" });
}

function followLink(event) {
  const link = event.target.closest('a[href^="#"]');
  const target = link && byId(link.hash.slice(1));
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  advance({ place: target.id, feature: "" });
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

for (const control of controls) {
  control.addEventListener("input", () => {
    const value = control.type === "checkbox" ? (control.checked ? "1" : "") : control.value;
    change({ place: control.closest("section").id, [control.id]: value, feature: "" });
  });
}
for (const heading of ledger.tHead.rows[0].cells) {
  heading.addEventListener("click", () => {
    const order = (heading.getAttribute("aria-sort") === "ascending" ? "-" : "") + heading.dataset.key;
    change({ place: "ledger", sort: order, feature: "" });
  });
}
for (const row of rows) row.addEventListener("click", () => openCard(row));
for (const button of card.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => stepCard(Number(button.dataset.step)));
}
card.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const taken = event.altKey || event.metaKey || event.target.closest(".scroll");
  if (step && !taken) stepCard(step);
});
card.addEventListener("click", (event) => event.target === card && card.close());
card.addEventListener("close", leaveCard);
document.addEventListener("click", followLink);
byId("print-summary").addEventListener("click", () => {
  document.body.classList.add("summary-only");
  addEventListener("afterprint", () => document.body.classList.remove("summary-only"), { once: true });
  print();
});
addEventListener("popstate", show);
addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll(":is(#in-full, .candidate):not([open])")];
  const toggle = (open) => closed.forEach((details) => (details.open = open));
  toggle(true);
  addEventListener("afterprint", () => toggle(false), { once: true });
});

show();
// A browser restores its own idea of the controls before this event, and cannot find a place that
// has a view after it.
addEventListener("pageshow", () => {
  show();
  if (scrollY === 0) byId(currentView().place)?.scrollIntoView();
});
