// The results, what the reader has chosen, and which results that leaves.

const RUN = JSON.parse(byId("run-data").textContent);
const RESULTS = JSON.parse(byId("results-data").textContent);
const DESCRIBED = "described"; // starts the name of a machine from a doc string
const MANY_LANES = RUN.columns.length > 1;

const EMPTY = { feature: "", reason: "", seconds: 0, tags: [], steps: [], notes: [], gpus: [] };
RESULTS.forEach((result, index) => {
  for (const key in EMPTY) result[key] ??= EMPTY[key];
  result.name ??= result.id ?? "";
  result.index = index;
  result.lane = RUN.columns[result.column];
  result.rank = RUN.statuses.indexOf(result.status); // 0 is the worst
  result.failing = RUN.failures.includes(result.status);
});

// An outline's row is shown beside the name only where the name does not tell the rows apart.
for (const own of groupBy(RESULTS, (result) => `${result.id}\n${result.name}`).values()) {
  const namesake = own.some((result) => result.row !== own[0].row);
  for (const result of own) result.namesake = namesake;
}

const worst = (results) => results.reduce((a, b) => (b.rank < a.rank ? b : a));
const variant = (result) => [result.namesake && result.row, result.device].filter(Boolean).join(", ");
const title = (result) => result.name + (variant(result) && ` [${variant(result)}]`);

// Each is a chip that the reader can switch on. Several together show what any of them would.
const KINDS = new Map([
  ...RUN.statuses.map((status) => [status, (result) => result.status === status]),
  ["flaky", (result) => result.flaky],
  ["with notes", (result) => result.notes.length > 0],
]);

// The address holds whatever differs from these, so a link opens the same view.
const DEFAULTS = { view: "lanes", order: "worst", search: "", tag: "", kinds: "", open: "" };
const state = { ...DEFAULTS };

const chosenKinds = () => state.kinds.split(",").filter((kind) => KINDS.has(kind));
const opened = () => (/^\d+$/.test(state.open) ? RESULTS[Number(state.open)] : undefined);

function searchText(result) {
  const { id, row, feature, machine, reason, shard, lane, tags, notes } = result;
  const tagged = tags.map((tag) => `@${tag}`);
  result.text ??= [title(result), id, row, feature, machine, reason, shard, lane.title, ...tagged, ...notes]
    .join("\n")
    .toLowerCase();
  return result.text;
}

function matching() {
  const words = state.search.toLowerCase().split(/\s+/).filter(Boolean);
  const kinds = chosenKinds().map((kind) => KINDS.get(kind));
  return RESULTS.filter(
    (result) =>
      (!kinds.length || kinds.some((isOfKind) => isOfKind(result))) &&
      (!state.tag || result.tags.includes(state.tag)) &&
      words.every((word) => searchText(result).includes(word)),
  );
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key in DEFAULTS) state[key] = given.get(key) ?? DEFAULTS[key];
}

function writeAddress() {
  const changed = Object.entries(state).filter(([key, value]) => value !== DEFAULTS[key]);
  try {
    history.replaceState(null, "", `#${new URLSearchParams(changed)}`);
  } catch {
    // A viewer that shows the page in a sandboxed frame allows no address.
  }
}
