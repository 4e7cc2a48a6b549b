// Sorting and filtering of long tables. It reads and writes text only, and the page is complete without it.
"use strict";
const MIN_ROW_COUNT = 11;
const collator = new Intl.Collator("en", { numeric: true });

// The figure that a cell starts with, or NaN. A p-value of <0.001 sorts just under 0.001.
function parseFigure(text) {
  const match = /^(<?)([-+]?)\$?([\d,]*\.?\d+)/.exec(text);
  return match ? Number(match[2] + match[3].replaceAll(",", "")) * (match[1] ? 0.999 : 1) : NaN;
}

// Cells with no figure come last in either direction.
function compareCells(left, right, direction, isText) {
  const [first, second] = [left, right].map((text) => (isText ? NaN : parseFigure(text)));
  if (isNaN(first) !== isNaN(second)) return isNaN(first) ? 1 : -1;
  return direction * (isNaN(first) ? collator.compare(left, right) : first - second);
}

function enableSorting(table, rows) {
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, index) => {
    const button = Object.assign(document.createElement("button"), { textContent: header.textContent });
    header.replaceChildren(button);
    button.addEventListener("click", () => {
      const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      const getText = (row) => row.cells[index].textContent;
      const isText = header.classList.contains("text");
      const sorted = [...rows].sort((a, b) => compareCells(getText(a), getText(b), direction, isText));
      table.tBodies[0].append(...sorted);
    });
  });
}

function enableFiltering(table, rows) {
  const label = Object.assign(document.createElement("label"), { className: "filter", textContent: "Filter rows " });
  const input = Object.assign(document.createElement("input"), { type: "search" });
  const count = Object.assign(document.createElement("output"), { value: `${rows.length} rows` });
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
  label.append(input, count);
  table.parentElement.before(label);
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    rows.forEach((row, index) => (row.hidden = !words.every((word) => texts[index].includes(word))));
    label.classList.toggle("active", words.length > 0);
    count.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
  });
}

for (const table of document.querySelectorAll(".scroll > table")) {
  const rows = [...table.tBodies[0].rows];
  if (rows.length >= MIN_ROW_COUNT) {
    table.parentElement.classList.add("long");
    enableSorting(table, rows);
    enableFiltering(table, rows);
  }
}
