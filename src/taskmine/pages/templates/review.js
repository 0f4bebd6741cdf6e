"use strict";
// The review page: a list of candidates, the details of the selected one, and keys for keeping or dropping it.
// Repository text only ever enters the page through textContent, so it can never run as markup.
const { rows, tasksetKey } = JSON.parse(document.getElementById("data").textContent);
const $ = (selector) => document.querySelector(selector);
const MAX_LISTED = 2000;
const storageKey = `taskmine-review-${tasksetKey}`;

// Unsaved edits outlive a reload, for as long as the row is still as it was when they were made.
const storedEdits = JSON.parse(localStorage.getItem(storageKey) || "{}");
for (const row of rows) {
  row.title = titleOf(row);
  row.was = { decision: row.decision, note: row.note };
  const edit = storedEdits[row.id];
  if (edit && JSON.stringify(edit.was) === JSON.stringify(row.was)) Object.assign(row, edit.now);
}
const isTask = (row) => "prompt" in row;
const editedRows = () => rows.filter((row) => row.decision !== row.was.decision || row.note !== row.was.note);
const views = {
  tasks: isTask,
  undecided: (row) => isTask(row) && !row.decision,
  review: (row) => row.status === "review",
  ready: (row) => row.status === "ready",
  others: (row) => !isTask(row),
};
let listed = []; // The rows that the list shows, in order.
let current = null; // The selected row.

/** Return a row's subject. A merge's subject says little, so the first line of its prompt is preferred. */
function titleOf(row) {
  const firstLine = row.prompt?.split("\n")[0];
  return row.subject.startsWith("Merge ") && firstLine ? firstLine : row.subject;
}

/** Create an element that holds plain text. */
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** Fill in the cells of a row's line in the list. The decision and the status are also class names, for their colours. */
function drawRow(row) {
  const coloured = [row.decision, row.status].map((value) => element("td", value, value));
  const plain = [row.title, row.date, row.lines, row.fail_to_pass].map((value) => element("td", value ?? ""));
  row.line.replaceChildren(...coloured, ...plain);
}

/** Rebuild the list from the rows that match the chosen view and every word of the filter. */
function drawList() {
  const words = $("#search").value.toLowerCase().split(/\s+/);
  const text = (row) => [row.id, row.commit, row.subject, row.code, row.reason, row.prompt, row.note].join(" ").toLowerCase();
  listed = rows.filter(views[$("#show").value]).filter((row) => words.every((word) => text(row).includes(word)));
  const matching = listed.length;
  listed = listed.slice(0, MAX_LISTED);
  for (const row of listed) {
    row.line = element("tr");
    row.line.onclick = () => select(row);
    drawRow(row);
  }
  $("tbody").replaceChildren(...listed.map((row) => row.line));
  if (matching > MAX_LISTED) {
    const cell = Object.assign(element("td", `${matching - MAX_LISTED} more; filter to see them.`), { colSpan: 6 });
    $("tbody").appendChild(element("tr")).append(cell);
  }
  select(listed.includes(current) ? current : listed[0]);
}

/** Return a block that shows one file's hunks, coloured line by line. */
function diffBlock(hunks) {
  const block = element("pre");
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  for (const line of hunks.split("\n")) block.append(element("div", line, kinds[line[0]] || ""));
  return block;
}

/** Return a row's rejection, or each of its warnings. A warning starts with a code, as in "leak: The prompt...". */
function reasonsOf(row) {
  if (row.code) return [`${row.code}: ${row.reason}`];
  return row.reason.split(/(?<=\.) (?=[a-z_]+: [A-Za-z`])/).filter(Boolean);
}

/** Yield the elements that describe a row: its warnings and, for a task, its prompt, solution and hidden tests. */
function* details(row) {
  yield element("h2", row.title || row.id);
  const counts = isTask(row) ? [row.role, `${row.fail_to_pass} fail_to_pass`, `${row.pass_to_pass} pass_to_pass`] : [];
  yield element("p", [row.id, row.source, row.date, ...counts].join(" · "), "quiet");
  for (const reason of reasonsOf(row)) yield element("p", reason, "warning");
  if (!isTask(row)) return;
  for (const secret of row.secrets) yield element("p", `${secret.fingerprint}: ${secret.kind} in ${secret.path}`, "quiet");
  yield element("h3", "Prompt");
  yield element("pre", row.prompt.trimEnd(), "prompt");
  const note = Object.assign(element("input"), { id: "note", value: row.note, placeholder: "Note" });
  note.oninput = () => editRow(row, { note: note.value });
  yield note;
  yield element("h3", "Solution");
  for (const [path, hunks] of row.diff) yield* [element("h4", path), diffBlock(hunks)];
  if (row.check?.unneeded_hunks.length) {
    yield element("p", `The tests pass without: ${row.check.unneeded_hunks.join(", ")}`, "warning");
  }
  yield element("h3", "Hidden tests, and why each was red");
  for (const red of row.red) {
    yield element("h4", red.test);
    if (red.code) yield element("pre", red.code.trimEnd());
    yield element("pre", red.message || "No message.", "why");
  }
}

/** Highlight a row and show its details. With no row, say that nothing matches. */
function select(row) {
  current?.line?.setAttribute("aria-selected", false);
  current = row;
  $("main").replaceChildren(...(row ? details(row) : [element("p", "Nothing matches.", "quiet")]));
  $("main").scrollTop = 0;
  row?.line.setAttribute("aria-selected", true);
  row?.line.scrollIntoView({ block: "nearest" });
}

/** Show how many tasks are decided, and how many rows were edited on this page. */
function drawProgress() {
  const tasks = rows.filter(isTask);
  $("#progress").textContent = `${tasks.filter((row) => row.decision).length} of ${tasks.length} decided, ${editedRows().length} edited here`;
}

/** Set a row's decision or note, and keep all the edits in the browser's storage. */
function editRow(row, values) {
  Object.assign(row, values);
  const edits = editedRows().map(({ id, was, decision, note }) => [id, { was, now: { decision, note } }]);
  localStorage.setItem(storageKey, JSON.stringify(Object.fromEntries(edits)));
  drawRow(row);
  drawProgress();
}

/** Select the next row of the list, or the previous one if `step` is -1. */
function move(step) {
  const next = listed[listed.indexOf(current) + step];
  if (next) select(next);
}

/** Set the selected task's decision, and go on to the next row unless the decision was cleared. */
function decide(decision) {
  if (!current || !isTask(current)) return;
  editRow(current, { decision });
  if (decision) move(1);
}

/** Download the edited rows as decisions.tsv, for `taskmine curate --from`. */
function save() {
  // A cell is quoted, and an apostrophe keeps a spreadsheet from running text such as "=1+1" as a formula.
  const cell = (text) => `"${text.replace(/^(?=[=+@-])/, "'").replaceAll('"', '""')}"`;
  const lines = editedRows().map((row) => [row.id, row.decision, row.note].map(cell).join("\t"));
  const file = new Blob([["id\tdecision\tnote", ...lines, ""].join("\n")], { type: "text/tab-separated-values" });
  Object.assign(element("a"), { href: URL.createObjectURL(file), download: "decisions.tsv" }).click();
}

const keys = {
  j: () => move(1),
  k: () => move(-1),
  y: () => decide("keep"),
  n: () => decide("drop"),
  u: () => decide(""),
  c: () => $("#note")?.focus(),
  s: save,
  "/": () => $("#search").focus(),
};
document.onkeydown = (event) => {
  if (event.target.matches("input")) {
    if (event.key === "Escape" || event.key === "Enter") event.target.blur();
  } else if (Object.hasOwn(keys, event.key) && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    keys[event.key]();
  }
};
for (const heading of document.querySelectorAll("th")) {
  heading.onclick = () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of document.querySelectorAll("th")) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const value = (row) => row[heading.dataset.key] ?? -1;
    rows.sort((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))));
    drawList();
  };
}
$("#search").oninput = $("#show").onchange = drawList;
$("#save").onclick = save;
drawList();
drawProgress();
