// Saves rows as a file. As in cohort.csv, an apostrophe keeps a spreadsheet from running text as a formula.
const cell = (text) => `"${text.replace(/^(?= *[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;

export function saveCsv(name, rows) {
  const text = rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv;charset=utf-8" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}
