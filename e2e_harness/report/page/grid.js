// The grid of scenarios by lane or machine. Only the rows in sight are in the document.

const ROW_HEIGHT = 30; // as in style.css
const SPARE_ROWS = 8;
const MOST_WIDE_COLUMNS = 4;

const LAYOUTS = {
  lanes: {
    rowKey: (result) => [result.id, result.row, result.device],
    label: variant,
    columnOf: (result) => result.lane,
    columns: () =>
      RUN.columns.map((lane) => ({
        key: lane,
        name: lane.lane || lane.hardware || lane.os || "Result",
        more: [lane.lane && lane.hardware, (lane.lane || lane.hardware) && lane.os],
        missing: lane.missing,
      })),
  },
  // An outline's rows fold into one line. Lanes keep lines of their own, so no cell mixes them.
  machines: {
    rowKey: (result) => [result.id, result.device, result.column],
    label: (result) => [result.device, MANY_LANES && result.lane.title].filter(Boolean).join(", "),
    columnOf: ({ machine = "no machine" }) => (machine.startsWith(DESCRIBED) ? DESCRIBED : machine),
    columns: (results) =>
      [...groupBy(results, LAYOUTS.machines.columnOf)]
        .map(([name, own]) => ({ key: name, name, more: [], worst: worst(own), seconds: 0 }))
        .sort((a, b) => ORDERS[state.order](a, b) || naturally(a.name, b.name)),
  },
};

const ORDERS = {
  worst: (a, b) => b.worst.failing - a.worst.failing,
  file: () => 0,
  slowest: (a, b) => b.seconds - a.seconds,
};

const grid = { lines: [], rows: [], columns: [], matches: new Set(), layout: LAYOUTS.lanes };

// A row with a match keeps its other cells, dimmed: a blank one would read as "no result".
function rowsOf(matches, layout) {
  const keyOf = (result) => JSON.stringify([result.feature, ...layout.rowKey(result)]);
  layout.rows ??= [...groupBy(RESULTS, keyOf).values()];
  return layout.rows.flatMap((results) => {
    const own = results.filter((result) => matches.has(result));
    return own.length ? { results, worst: worst(own), seconds: most(own, (result) => result.seconds) } : [];
  });
}

function showGrid(results) {
  grid.layout = LAYOUTS[state.view];
  grid.columns = grid.layout.columns(results);
  grid.matches = new Set(results);
  grid.rows = rowsOf(grid.matches, grid.layout).sort(ORDERS[state.order]);
  grid.lines = state.order === "slowest" ? grid.rows : underHeadings(grid.rows);
  byId("grid").classList.toggle("narrow", grid.columns.length > MOST_WIDE_COLUMNS);
  byId("grid").style.setProperty("--columns", Math.max(1, grid.columns.length));
  byId("grid-body").style.height = `${grid.lines.length * ROW_HEIGHT}px`;
  fill(byId("grid-head"), [el("div.name", {}, "Scenario"), grid.columns.map(columnHeading)]);
  drawRows();
}

function underHeadings(rows) {
  const lines = [];
  let heading;
  for (const row of rows) {
    const failing = state.order === "worst" && row.worst.failing;
    if (heading?.feature !== row.worst.feature || heading.failing !== failing) {
      lines.push((heading = { feature: row.worst.feature, failing, count: 0 }));
    }
    heading.count += 1;
    lines.push(row);
  }
  return lines;
}

function columnHeading({ name, more, missing }) {
  const under = missing ? "missing" : more.filter(Boolean).join(" · ");
  const heading = el("div.column", { title: `${name} ${under}` }, el("b", {}, name), el("small", {}, under));
  heading.classList.toggle("missing", Boolean(missing));
  return heading;
}

function drawRows() {
  const { scrollTop, clientHeight } = byId("grid");
  const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const last = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS;
  const lines = grid.lines.slice(first, last).map((line) => (line.results ? rowLine : headingLine)(line));
  fill(byId("grid-body"), lines).style.paddingTop = `${first * ROW_HEIGHT}px`;
}

function headingLine({ feature, failing, count }) {
  const tally = failing ? el("small.bad", {}, `${number(count)} failing`) : el("small", {}, number(count));
  return el("div.line.heading", {}, el("div.name", {}, el("span", {}, feature), tally));
}

function rowLine(row) {
  const cells = groupBy(row.results, grid.layout.columnOf);
  const name = sharedName(row.results);
  const label = el(
    "div.name",
    { title: name, onclick: () => openResult(row.worst) },
    el("span", {}, name),
    el("span.variant", {}, grid.layout.label(row.worst)),
    row.results.some((result) => result.flaky) && el("span.badge", {}, "flaky"),
    row.results.some((result) => result.notes.length) && el("span.badge", {}, "note"),
    el("small", {}, firstLine(row.worst.reason)),
  );
  const line = el("div.line.row", {}, label, grid.columns.map((column) => cell(cells.get(column.key), column)));
  line.classList.toggle("chosen", row.results.includes(opened()));
  return line;
}

// The rows of an outline may each have their own name: keep the words that all of them have.
function sharedName(results) {
  const names = results.map(({ name }) => new Set(name.split(" ")));
  const words = results[0].name.split(" ").map((word) => (names.every((own) => own.has(word)) ? word : "…"));
  return words.filter((word, at) => word !== "…" || words[at - 1] !== "…").join(" ");
}

function cell(results, column) {
  if (!results) return el(column.missing ? "div.cell.missing" : "div.cell", {});
  const matches = results.filter((result) => grid.matches.has(result));
  const shown = worst(matches.length ? matches : results);
  const label = shown.status === "passed" ? duration(shown.seconds) : shown.status;
  const button = el(
    "button.cell",
    { title: `${column.name}: ${shown.status}`, onclick: () => openResult(shown) },
    mark(shown.status),
    el("small", {}, results.length > 1 ? plural(results.length, "result") : label),
  );
  button.setAttribute("aria-label", `${title(shown)} on ${column.name}: ${shown.status}`);
  button.classList.toggle("dimmed", !matches.length);
  button.classList.toggle("chosen", results.includes(opened()));
  return button;
}

// Open the next row in a direction, or the next one that `wanted` accepts, and bring it into sight.
function stepRow(direction, wanted = () => true) {
  let at = grid.rows.findIndex((row) => row.results.includes(opened()));
  do at += direction;
  while (grid.rows[at] && !wanted(grid.rows[at]));
  if (grid.rows[at]) openResult(grid.rows[at].worst);
  scrollToOpened();
}

function scrollToOpened() {
  const at = grid.lines.findIndex((line) => line.results?.includes(opened()));
  if (at < 0) return;
  const pane = byId("grid");
  const room = pane.clientHeight - byId("grid-head").offsetHeight;
  pane.scrollTop = Math.min(Math.max(pane.scrollTop, (at + 1) * ROW_HEIGHT - room), (at - 1) * ROW_HEIGHT);
}
