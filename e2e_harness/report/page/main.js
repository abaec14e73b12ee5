// The header and the controls, and what ties them to the views.

const NOTED = RESULTS.filter((result) => result.notes.length);
const VIEWS = {
  lanes: { pane: "grid", show: showGrid, redraw: drawRows, useful: true },
  machines: { pane: "grid", show: showGrid, redraw: drawRows, useful: RESULTS.some((r) => r.machine) },
  timeline: { pane: "timeline", show: showTimeline, redraw: () => drawTimeline(), useful: TIMED.length },
  notes: { pane: "notes", show: showNotes, redraw: () => {}, useful: NOTED.length },
};
const VERDICT_LOOKS = { Passed: "passed", Failed: "failed" };

function showHeader() {
  const look = VERDICT_LOOKS[RUN.verdict] ?? "not-run";
  fill(byId("verdict"), [mark(look), RUN.verdict]).className = look;
  const distinct = (items, key) => [...new Set(items.map((item) => item[key]).filter(Boolean))].join(", ");
  const began = TIMED.length && new Date(least(TIMED, (result) => result.started) * 1000);
  const facts = [
    plural(RESULTS.length, "result"),
    MANY_LANES ? plural(RUN.columns.length, "lane") : RUN.columns[0] && `runner: ${RUN.columns[0].title}`,
    distinct(RUN.columns, "subject"),
    distinct(RESULTS, "isolation"),
    began && duration(WHOLE_RUN.to),
    began && began.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
  ];
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  fill(byId("problems"), RUN.problems.map((problem) => el("li", {}, problem)));
  for (const [kind, isOfKind] of KINDS) addKind(kind, RESULTS.filter(isOfKind).length);
  const tags = [...new Set(RESULTS.flatMap((result) => result.tags))].filter((tag) => !tag.startsWith("id:"));
  const options = tags.sort(naturally).map((tag) => new Option(`@${tag}`, tag));
  fill(byId("tag"), [new Option("All tags", ""), options]).hidden = !tags.length;
}

function addKind(kind, count) {
  if (!count) return;
  const isStatus = RUN.statuses.includes(kind);
  const toggle = () => {
    const kinds = new Set(chosenKinds());
    if (!kinds.delete(kind)) kinds.add(kind);
    change({ kinds: [...kinds].join(",") });
  };
  const face = [isStatus && mark(kind), el("b", {}, number(count)), kind];
  byId("chips").append(el("button.chip", { value: kind, onclick: toggle }, face));
  if (isStatus) byId("proportions").appendChild(el(`span.${kind}`, {})).style.flexGrow = count;
}

function show() {
  if (!Object.hasOwn(VIEWS, state.view) || !VIEWS[state.view].useful) state.view = DEFAULTS.view;
  if (!Object.hasOwn(ORDERS, state.order)) state.order = DEFAULTS.order;
  const view = VIEWS[state.view];
  const results = matching();
  for (const pane of document.querySelectorAll(".view")) pane.hidden = pane.id !== view.pane;
  showControls(results.length);
  showDetail();
  view.show(results);
}

function showControls(count) {
  for (const button of byId("views").children) {
    button.hidden = !VIEWS[button.value].useful;
    button.setAttribute("aria-pressed", button.value === state.view);
  }
  for (const chip of byId("chips").children) chip.setAttribute("aria-pressed", chosenKinds().includes(chip.value));
  for (const name of ["search", "tag", "order"]) byId(name).value = state[name];
  const filtered = Boolean(state.search || state.tag || state.kinds);
  byId("order").hidden = VIEWS[state.view].pane !== "grid";
  byId("clear").hidden = !filtered;
  byId("shown").textContent = filtered ? `${number(count)} of ${number(RESULTS.length)}` : "";
  byId("empty").textContent = count ? "" : filtered ? "No result matches these filters." : "There are no results.";
}

function change(changes) {
  Object.assign(state, changes);
  writeAddress();
  byId("grid").scrollTop = 0;
  show();
}

function openResult(result) {
  state.open = result ? String(result.index) : "none";
  writeAddress();
  showDetail();
  VIEWS[state.view].redraw();
}

function onKey(event) {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const failing = (row) => row.worst.failing;
  const anywhere = { "/": () => byId("search").focus(), Escape: () => openResult(null) };
  const inGrid = {
    j: () => stepRow(1),
    k: () => stepRow(-1),
    n: () => stepRow(1, failing),
    p: () => stepRow(-1, failing),
  };
  const action = anywhere[event.key] ?? (VIEWS[state.view].pane === "grid" && inGrid[event.key]);
  if (!action) return;
  event.preventDefault();
  action();
}

function openAddress() {
  readAddress();
  show();
  scrollToOpened();
}

// One run whose outlines span the catalog reads best by machine; the first failure starts open.
const spansMachines = (own) => new Set(own.map((result) => result.machine)).size > 2;
const spanning = [...RELATIVES.values()].filter(spansMachines).flat();
if (!MANY_LANES && spanning.length > RESULTS.length / 2) DEFAULTS.view = "machines";
DEFAULTS.open = String(RESULTS.find((result) => result.failing)?.index ?? "none");

for (const button of byId("views").children) button.onclick = () => change({ view: button.value });
for (const name of ["search", "tag", "order"]) {
  byId(name)[name === "search" ? "oninput" : "onchange"] = () => change({ [name]: byId(name).value });
}
byId("clear").onclick = () => change({ search: "", tag: "", kinds: "" });
byId("grid").onscroll = drawRows;
addEventListener("resize", () => VIEWS[state.view].redraw());
addEventListener("keydown", onKey);
addEventListener("hashchange", openAddress);
showHeader();
openAddress();
