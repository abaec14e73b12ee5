// The pane that tells one result in full, and the list of notes.

const MOST_RELATIVES = 80;
const MOST_NOTES = 200;
const MOST_NOTE_SOURCES = 5;

const RELATIVES = groupBy(RESULTS, (result) => result.id);

function showDetail() {
  const result = opened();
  byId("detail").hidden = !result;
  if (!result) return;
  const [cause, ...evidence] = result.reason.split("\n\n");
  fill(byId("detail"), [
    el("button.close", { title: "Close (Esc)", onclick: () => openResult(null) }, "✕"),
    el(`p.status.${result.status}`, {}, mark(result.status), result.status),
    el("h2", {}, title(result)),
    el("p.place", {}, result.feature + (result.line ? `:${result.line}` : "")),
    section("Steps", result.steps.length && el("ol.steps", {}, result.steps.map(stepLine))),
    section("Reason", cause && el(result.failing ? "pre.cause.alarm" : "pre.cause", {}, cause)),
    block(evidence.join("\n\n")),
    result.notes.flatMap((note) => section("Note", block(note))),
    section("Output", !result.reason.includes(result.output?.trim()) && block(result.output)),
    section("Tool calls", block(result.calls)),
    section("Run it again", result.rerun && copyable(result.rerun)),
    section("The same scenario elsewhere", relatives(result)),
    section("About this run", facts(result)),
  ]).scrollTop = 0;
}

const section = (heading, body) => (body ? [el("h3", {}, heading), body] : []);
const block = (text) => text && el("pre", {}, text);

function stepLine([text, status, seconds]) {
  const line = el("li", {}, mark(status), el("span", {}, text), el("small", {}, seconds && duration(seconds)));
  line.classList.toggle("unreached", status === "skipped" || status === "untested");
  return line;
}

function copyable(command) {
  const text = block(command);
  const button = el("button", {}, "Copy");
  button.onclick = () => {
    getSelection().selectAllChildren(text);
    // Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  };
  return el("div.copyable", {}, text, button);
}

function linkTo(result, label) {
  return el("button.chip", { onclick: () => openResult(result) }, mark(result.status), label);
}

function relatives(result) {
  const others = RELATIVES.get(result.id).filter((other) => other !== result);
  const links = others.sort((a, b) => a.rank - b.rank).slice(0, MOST_RELATIVES).map((other) => {
    const differences = [other.lane !== result.lane && other.lane.title];
    const apart = other.machine === result.machine || other.machine?.startsWith(DESCRIBED) ? "row" : "machine";
    for (const key of [apart, "device", "shard", "sdk"]) differences.push(other[key] !== result[key] && other[key]);
    return linkTo(other, differences.filter(Boolean).join(", ") || other.status);
  });
  return others.length && el("div.chips", {}, links, more(others.length - MOST_RELATIVES));
}

const more = (count) => count > 0 && el("small", {}, `and ${number(count)} more`);

function facts(result) {
  const { lane } = result;
  const known = [
    ["Machine", result.machine],
    ["Row", result.row],
    ["Lane", lane.lane],
    ["Runner", [lane.hardware, lane.os].filter(Boolean).join(", ")],
    ["Isolation", result.isolation],
    ["Time", result.seconds && duration(result.seconds)],
    ["Attempts", result.attempts > 1 && `${result.attempts}${result.flaky ? ", flaky" : ""}`],
    ["Worker", result.worker],
    ["GPUs", result.gpus.join(", ")],
    ["Shard", result.shard],
    ["SDK", result.sdk],
    ["Tags", result.tags.map((tag) => `@${tag}`).join(" ")],
    ["Id", result.id],
    ...Object.entries(lane.details),
  ].filter(([, value]) => value);
  return el("dl", {}, known.flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

// A note that many scenarios share is told once.
function showNotes(results) {
  const uses = results.flatMap((result) => result.notes.map((note) => ({ note, result })));
  const notes = [...groupBy(uses, (use) => use.note)];
  const articles = notes.slice(0, MOST_NOTES).map(([note, own]) => {
    const label = (result) => title(result) + (MANY_LANES ? ` on ${result.lane.title}` : "");
    const links = own.slice(0, MOST_NOTE_SOURCES).map(({ result }) => linkTo(result, label(result)));
    return el("article", {}, el("div.chips", {}, links, more(own.length - MOST_NOTE_SOURCES)), block(note));
  });
  fill(byId("notes"), [articles, more(notes.length - MOST_NOTES)]);
}
