// Building blocks. Text only ever enters the page as text nodes and properties, never as markup.

const byId = (id) => document.getElementById(id);

// el("p.hint", {title: "..."}, child, ...). Children that are null, false or "" are left out.
function el(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  return fill(node, children);
}

function fill(node, children) {
  node.replaceChildren();
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const MARKS = {
  error: "!", timeout: "◔", failed: "✕", xpassed: "↑",
  "not-run": "○", xfailed: "↓", passed: "✓", skipped: "–",
};

// Steps have more statuses than results do: those are drawn as the nearest one.
function mark(status) {
  const known = Object.hasOwn(MARKS, status) ? status : /error|undef/.test(status) ? "error" : "skipped";
  return el(`span.mark.${known}`, { title: status }, MARKS[known]);
}

const number = (value) => value.toLocaleString("en-US");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const firstLine = (text) => text.trimStart().split("\n", 1)[0].slice(0, 300);

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(Math.round(seconds) / 60)} min ${Math.round(seconds) % 60} s`;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const naturally = new Intl.Collator("en", { numeric: true }).compare;
const least = (items, valueOf) => items.reduce((a, b) => Math.min(a, valueOf(b)), Infinity);
const most = (items, valueOf) => items.reduce((a, b) => Math.max(a, valueOf(b)), -Infinity);
