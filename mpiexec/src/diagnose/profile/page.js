"use strict";

const byId = (id) => document.getElementById(id);
const profile = JSON.parse(byId("data").textContent);
const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const most = (items, measure) => items.reduce((top, item) => Math.max(top, measure(item)), 0);

// Strings become text nodes, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function scaled(value, base, units) {
  let unit = 0;
  for (; value >= base && unit < units.length - 1; unit++) value /= base;
  return `${Number(value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0))} ${units[unit]}`;
}

const bytes = (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const seconds = (value) => scaled(value * 1e6, 1000, ["µs", "ms", "s"]);
const count = (value) => value.toLocaleString("en");
const percent = (share) => `${(100 * (share || 0)).toFixed(1)}%`;
const computing = (rank) => Math.max(0, rank.seconds - rank.mpi.seconds);
const inMpi = (totals) => ({ working: totals.seconds - totals.waiting_seconds, waiting: totals.waiting_seconds });

// `parts` has a length for each class of colour, of which `whole` would fill the bar.
function bar(parts, whole, title = "") {
  const part = ([className, length]) => element("div", { className, style: `flex: 0 1 ${(100 * length) / whole}%` });
  return element("div", { className: "bar", title }, ...Object.entries(parts).map(part));
}

function fillTable(id, headings, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  byId(id).replaceChildren(row("th", headings), ...rows.map((cells) => row("td", cells)));
}

function fillTotals(id, heading, named) {
  const longest = most(named, ([, totals]) => totals.seconds);
  const rows = named.sort(([, a], [, b]) => b.seconds - a.seconds).map(([name, it]) => [
    name, count(it.count), it.bytes ? bytes(it.bytes) : "", seconds(it.seconds), bar(inMpi(it), longest),
  ]);
  fillTable(id, [heading, "Calls", "Data", "Time", ""], rows);
}

function showSummary() {
  const { ranks } = profile;
  const total = sum(ranks, (rank) => rank.seconds);
  const figures = {
    "Ranks": ranks.length === profile.size ? count(profile.size) : `${ranks.length} of ${profile.size}`,
    "Run time": seconds(most(ranks, (rank) => rank.seconds)),
    "In MPI": percent(sum(ranks, (rank) => rank.mpi.seconds) / total),
    "Waiting": percent(sum(ranks, (rank) => rank.mpi.waiting_seconds) / total),
    "Load imbalance": percent(profile.imbalance),
    "Data": bytes(sum(ranks, (rank) => rank.mpi.bytes)),
  };
  const figure = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  byId("summary").append(...Object.entries(figures).map(figure));
  byId("command").append(profile.command);
}

function showRanks() {
  const { ranks } = profile;
  const longest = most(ranks, (rank) => rank.seconds);
  for (const rank of ranks) {
    const title = `Rank ${rank.rank} on ${rank.host}: ${seconds(computing(rank))} outside MPI, ` +
      `${seconds(rank.mpi.seconds)} inside, of which ${seconds(rank.mpi.waiting_seconds)} waiting`;
    byId("ranks").append(bar({ computing: computing(rank), ...inMpi(rank.mpi) }, longest, title));
  }
  byId("ranks").classList.toggle("few", ranks.length <= 64);
  const sorted = [...ranks].sort((a, b) => computing(b) - computing(a));
  const load = (rank) => `rank ${rank.rank} (${seconds(computing(rank))})`;
  byId("extremes").append(`Rank 0 is on the left. Longest outside MPI: ${load(sorted[0])}; shortest: ${load(sorted.at(-1))}.`);
}

const isChosen = (entry) => ["all", entry.kind].includes(byId("kind").value);

function showSizes() {
  const classes = new Map();
  for (const { least_bytes, messages } of profile.message_sizes.filter(isChosen)) {
    classes.set(least_bytes, (classes.get(least_bytes) ?? 0) + messages);
  }
  const commonest = most([...classes.values()], (messages) => messages);
  const rows = [...classes].sort(([a], [b]) => a - b).map(([least, messages]) => [
    least < 2 ? bytes(least) : `${bytes(least)} to under ${bytes(2 * least)}`, count(messages),
    bar({ working: messages }, commonest),
  ]);
  fillTable("sizes", ["Size", "Messages", ""], rows);
}

// The map is at most this many pixels wide. Cells are whole pixels; in a larger job one stands for several ranks.
const MAP = 512, MARGIN = 44;

// Lightness falls steadily with the share, so the order also shows in grey.
const shade = (share) => `hsl(${190 + 45 * share} ${65 + 10 * share}% ${80 - 60 * share}%)`;

function showTraffic() {
  const measure = byId("measure").value, format = measure === "bytes" ? bytes : count;
  const ranksPerCell = Math.ceil(profile.size / MAP), cells = Math.ceil(profile.size / ranksPerCell);
  const side = Math.floor(MAP / cells), width = side * cells;
  const cellOf = (rank) => Math.floor(rank / ranksPerCell);
  const values = new Float64Array(cells * cells);
  for (const it of profile.traffic.filter(isChosen)) values[cellOf(it.from) * cells + cellOf(it.to)] += it[measure];
  const used = values.filter((value) => value > 0).sort(), [low, high] = [used[0], used.at(-1)];

  const canvas = byId("traffic"), pen = canvas.getContext("2d"), zoom = Math.ceil(devicePixelRatio);
  Object.assign(canvas, { width: zoom * (width + MARGIN + 12), height: zoom * (width + MARGIN + 30) });
  canvas.style.width = `${width + MARGIN + 12}px`;
  pen.setTransform(zoom, 0, 0, zoom, zoom * MARGIN, zoom * MARGIN);
  const paint = (colour, ...rectangle) => {
    pen.fillStyle = colour;
    pen.fillRect(...rectangle);
  };
  const write = (text, textAlign, x, y) => {
    Object.assign(pen, { fillStyle: "#5f6b7a", font: "11px system-ui", textAlign, textBaseline: "middle" });
    pen.fillText(text, x, y);
  };
  paint("#f5f6f9", 0, 0, width, width);
  const inner = side > 8 ? side - 1 : side;
  values.forEach((value, at) => {
    const share = high > low ? Math.log(value / low) / Math.log(high / low) : 1;
    if (value > 0) paint(shade(share), (at % cells) * side, Math.floor(at / cells) * side, inner, inner);
  });
  for (let cell = 0; cell < cells; cell += 2 ** Math.max(0, Math.ceil(Math.log2(32 / side)))) {
    write(cell * ranksPerCell, "center", (cell + 0.5) * side, -9);
    write(cell * ranksPerCell, "right", -5, (cell + 0.5) * side);
  }
  write("receiver", "center", width / 2, -28);
  write("sender", "left", -MARGIN, -28);
  if (used.length > 0) {
    for (let x = 0; x < 120; x++) paint(shade(x / 119), Math.floor(width / 2) - 60 + x, width + 14, 1, 10);
    write(format(low), "right", width / 2 - 66, width + 19);
    write(`${format(high)} (log scale)`, "left", width / 2 + 66, width + 19);
  }

  const hint = used.length > 0 ? "Point at a cell for its figure." : "There was none.";
  const name = (cell) => ranksPerCell === 1 ? `rank ${cell}`
    : `ranks ${cell * ranksPerCell}-${Math.min(profile.size, (cell + 1) * ranksPerCell) - 1}`;
  byId("cell").textContent = hint;
  canvas.onmousemove = (event) => {
    const box = canvas.getBoundingClientRect(), scale = canvas.width / zoom / box.width;
    const [to, from] = [event.clientX - box.left, event.clientY - box.top].map((at) => Math.floor((at * scale - MARGIN) / side));
    const isInside = Math.min(from, to) >= 0 && Math.max(from, to) < cells;
    byId("cell").textContent = isInside ? `From ${name(from)} to ${name(to)}: ${format(values[from * cells + to])}` : hint;
  };
}

function showChosen() {
  showTraffic();
  showSizes();
}

const kinds = ["all", ...new Set(profile.message_sizes.map((entry) => entry.kind))];
byId("kind").append(...kinds.map((value) => element("option", { value }, value.replaceAll("_", "-"))));
byId("kind").onchange = byId("measure").onchange = showChosen;
showSummary();
fillTotals("calls", "Call", Object.entries(profile.calls));
fillTotals("communicators", "Name", profile.communicators.map((it) => [`${it.name || "unnamed"} (${it.size})`, it.mpi]));
fillTotals("sites", "Call", (profile.call_sites ?? []).map((it) => [`${it.call} in ${it.site || "?"}`, it.mpi]));
showRanks();
showChosen();
