// Sorting and searching the cohort's table.
const tableBody = document.querySelector("tbody");
const headings = [...document.querySelectorAll("th")];
const natural = new Intl.Collator(undefined, { numeric: true });

function sortBy(column) {
  const sign = headings[column].ariaSort === "ascending" ? -1 : 1;
  headings.forEach((heading) => (heading.ariaSort = null));
  headings[column].ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = (a, b) =>
    "value" in a.dataset ? a.dataset.value - b.dataset.value : natural.compare(a.textContent, b.textContent);
  // A failed scan has no measures, and goes last either way.
  const rows = [...tableBody.rows];
  const sorted = rows.filter((row) => row.cells[column]);
  sorted.sort((a, b) => sign * compare(a.cells[column], b.cells[column]));
  tableBody.append(...sorted, ...rows.filter((row) => !row.cells[column]));
}

headings.forEach((heading, column) => (heading.onclick = () => column && sortBy(column)));
document.getElementById("search").oninput = (event) => {
  const wanted = event.target.value.toLowerCase();
  for (const row of tableBody.rows) row.hidden = !row.cells[1].textContent.toLowerCase().includes(wanted);
};
