// The table's scans, worst first, and the choice and order of those to show.
const natural = new Intl.Collator(undefined, { numeric: true });

export const scans = [...document.querySelectorAll("tbody tr")].map((row, number) => ({
  row,
  number,
  key: row.dataset.key,
  name: row.querySelector(".name").textContent,
  page: row.querySelector(".name").getAttribute("href"),
  flags: [...row.querySelectorAll(".flag")].map((flag) => flag.textContent),
  figures: [...row.querySelectorAll(".figure")].map((cell) => Number(cell.dataset.value)),
  decision: "",
}));

function comparison(order) {
  if (order === "worst") return (a, b) => a.number - b.number;
  const sign = order.startsWith("-") ? -1 : 1;
  const column = order.replace("-", "");
  if (column === "name") return (a, b) => sign * natural.compare(a.name, b.name);
  // A scan without this measure goes last either way.
  const value = (scan) => (Number.isFinite(scan.figures[column]) ? sign * scan.figures[column] : Number.MAX_VALUE);
  return (a, b) => value(a) - value(b);
}

function isOfKind(scan, kind) {
  if (kind === "flagged") return scan.flags.length > 0;
  return ["", scan.decision || "undecided", `group ${scan.row.dataset.group}`].includes(kind);
}

export function select({ order, search, show }) {
  const wanted = search.trim().toLowerCase();
  const matches = (scan) => [scan.name, ...scan.flags].some((text) => text.toLowerCase().includes(wanted));
  const sorted = scans.toSorted(comparison(order));
  return { sorted, shown: sorted.filter((scan) => isOfKind(scan, show) && matches(scan)) };
}
