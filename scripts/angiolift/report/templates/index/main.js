import { drawPlots } from "plots.js";
import { Review } from "review.js";
import { scans, select } from "scans.js";
import { recall, remember } from "storage.js";

const form = document.getElementById("tools");
const tools = form.elements;
const body = document.querySelector("tbody");
const nothing = document.getElementById("nothing");
const headings = [...document.querySelectorAll("th button")];
const plots = JSON.parse(document.getElementById("data").textContent);
const review = new Review(scans, tools);
let order = "worst";

function update() {
  const settings = Object.fromEntries(new FormData(form));
  remember("settings", settings);
  const { sorted, shown } = select(settings);
  document.body.dataset.view = settings.view;
  if (settings.order !== order) body.replaceChildren(...sorted.map((scan) => scan.row));
  order = settings.order;
  const wanted = new Set(shown);
  for (const scan of scans) scan.row.hidden = !wanted.has(scan);
  for (const { value, parentElement } of headings) {
    parentElement.ariaSort = { [value]: "ascending", [`-${value}`]: "descending" }[order] ?? null;
  }
  nothing.hidden = shown.length > 0;
  nothing.textContent = settings.search ? `No scan matches “${settings.search}”.` : "No scan is of this kind.";
  review.shown = settings.view === "arteries" ? [] : shown;
  if (settings.view === "arteries") drawPlots(document.getElementById("plots"), plots, shown, settings.measure);
}

for (const [name, value] of Object.entries(recall("settings") ?? {})) {
  tools[name].value = value;
  if (tools[name].selectedIndex < 0) tools[name].selectedIndex = 0; // the report was written anew without it
}
for (const heading of headings) {
  heading.onclick = () => {
    tools.order.value = order === heading.value ? `-${heading.value}` : heading.value;
    update();
  };
}
form.oninput = update;
form.onsubmit = (event) => event.preventDefault();
// Pictures load as they come into sight, which on paper is all of them.
addEventListener("beforeprint", () => {
  for (const image of body.querySelectorAll("tr:not([hidden]) img")) image.loading = "eager";
});
update();
review.resume();
document.body.dataset.ready = "";
