// What each worker and GPU did, and when. Every lane's clock starts at its first scenario.

const BAR_HEIGHT = 18;
const CLICK_SLACK = 4; // pixels that the pointer may miss by, or move within a click
const OVERLAP_SLACK = 0.05; // seconds: a start time and a duration come from different clocks
const TICKS = 6;

const TIMED = RESULTS.filter((result) => result.started);
for (const own of groupBy(TIMED, (result) => result.lane).values()) {
  const zero = least(own, (result) => result.started);
  for (const result of own) result.to = (result.from = result.started - zero) + result.seconds;
}
const WHOLE_RUN = { from: 0, to: Math.max(0.001, most(TIMED, (result) => result.to)) };
const timeline = { span: WHOLE_RUN, tracks: [] };

function showTimeline(results) {
  const timed = results.filter((result) => result.started).sort((a, b) => a.from - b.from);
  const byLane = groupBy(timed, (result) => result.lane);
  timeline.tracks = [];
  const sections = RUN.columns.filter((lane) => byLane.has(lane)).flatMap((lane) => [
    MANY_LANES && el("h3", {}, lane.title),
    ...tracks(byLane.get(lane), (result) => [`worker ${result.worker ?? ""}`]),
    ...tracks(byLane.get(lane), (result) => result.gpus.map((gpu) => `GPU ${gpu}`)),
  ]);
  fill(byId("tracks"), [el("div.track.axis", {}, el("span", {}), el("div", { id: "ticks" })), sections]);
  drawTimeline();
}

function tracks(results, namesOf) {
  const uses = results.flatMap((result) => namesOf(result).map((name) => ({ name, result })));
  const byName = groupBy(uses, ({ name, result }) => (result.shard ? `${result.shard}: ${name}` : name));
  return [...byName.keys()].sort(naturally).map((name) => {
    const track = { levels: stack(byName.get(name).map((use) => use.result)), canvas: el("canvas", {}) };
    track.canvas.style.height = `${track.levels.length * BAR_HEIGHT}px`;
    listen(track);
    timeline.tracks.push(track);
    return el("div.track", {}, el("span", { title: name }, name), track.canvas);
  });
}

// Bars that overlap get levels of their own, so that none hides another.
function stack(results) {
  const levels = [];
  for (const result of results) {
    const free = levels.find((level) => level.at(-1).to <= result.from + OVERLAP_SLACK);
    if (free) free.push(result);
    else levels.push([result]);
  }
  return levels;
}

function drawTimeline(dragged) {
  const { from, to } = timeline.span;
  const digits = Math.min(6, Math.max(0, 1 - Math.floor(Math.log10((to - from) / TICKS))));
  const ticks = Array.from({ length: TICKS + 1 }, (_, n) => from + ((to - from) * n) / TICKS);
  fill(byId("ticks"), ticks.map((time) => el("span", {}, `${time.toFixed(digits)} s`)));
  const style = getComputedStyle(document.body);
  const names = [...RUN.statuses, "text", "accent"];
  const colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  for (const track of timeline.tracks) drawTrack(track, colours, dragged);
}

function drawTrack({ canvas, levels }, colours, dragged) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const { from, to } = timeline.span;
  const x = (time) => ((time - from) / (to - from)) * width;
  const chosen = opened();
  levels.forEach((level, row) => {
    // The worst is drawn last, so that one failure shows among thousands of passes.
    for (const result of [...level].sort((a, b) => b.rank - a.rank)) {
      const length = Math.max(result.failing ? 2 : 1, x(result.to) - x(result.from) - 1);
      const bar = [x(result.from), row * BAR_HEIGHT + 1, length, BAR_HEIGHT - 2];
      pen.fillStyle = colours[result.status];
      pen.globalAlpha = result.failing ? 1 : 0.4;
      pen.fillRect(...bar);
      if (result !== chosen) continue;
      Object.assign(pen, { strokeStyle: colours.text, lineWidth: 2, globalAlpha: 1 }).strokeRect(...bar);
    }
  });
  if (!dragged) return;
  Object.assign(pen, { fillStyle: colours.accent, globalAlpha: 0.35 });
  pen.fillRect(x(dragged.from), 0, x(dragged.to) - x(dragged.from), height);
}

function listen({ canvas, levels }) {
  const perPixel = () => (timeline.span.to - timeline.span.from) / canvas.clientWidth;
  const timeAt = (x) => timeline.span.from + Math.min(Math.max(x, 0), canvas.clientWidth) * perPixel();
  const between = (a, b) => ({ from: timeAt(Math.min(a, b)), to: timeAt(Math.max(a, b)) });
  const under = ({ offsetX, offsetY }) => {
    const level = levels[Math.floor(offsetY / BAR_HEIGHT)] ?? [];
    const time = timeAt(offsetX);
    const within = (slack) => level.filter(({ from, to }) => from - slack <= time && time <= to + slack);
    const near = within(CLICK_SLACK * perPixel());
    return near.find((r) => r.failing && r.seconds < CLICK_SLACK * perPixel()) ?? within(0)[0] ?? near[0];
  };
  const zoom = (span) => {
    timeline.span = span.to > span.from ? span : timeline.span;
    drawTimeline();
  };
  let pressed = null;
  canvas.onpointerdown = (event) => {
    pressed = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (pressed !== null) return drawTimeline(between(pressed, event.offsetX));
    const result = under(event);
    canvas.title = result ? `${title(result)}: ${result.status}, ${duration(result.seconds)}` : "";
  };
  canvas.onpointerup = (event) => {
    if (pressed === null) return;
    if (Math.abs(event.offsetX - pressed) > CLICK_SLACK) zoom(between(pressed, event.offsetX));
    else if (under(event)) openResult(under(event));
    pressed = null;
  };
  canvas.ondblclick = () => zoom(WHOLE_RUN);
}
