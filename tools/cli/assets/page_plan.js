"use strict";
// One plan: its graph, its kernels, and their place under the roofline.

const BOX = { width: 208, height: 24, across: 224, down: 38, margin: 44 };

// Set by the latest planView(), which cannot scroll until it is on the page.
let showChosenKernel = () => {};

// The attributes of anything that stands for a kernel. The golden angle keeps neighbours apart in hue.
const ofKernel = (index) => ({ class: "hued", style: `--hue:${(215 + index * 137.5) % 360}`, "data-kernel": index });

// Gives each node that a run touches a row below all that feed it, and a column near theirs.
function layOut(plan) {
  const nodes = plan.nodes.map((node) => ({ ...node, kernels: [], users: [] }));
  for (const kernel of plan.kernels) for (const place of kernel.nodes) nodes[place].kernels.push(kernel.index);
  const shown = [];
  for (const node of nodes) {
    node.feeders = [...new Set(node.from)].map((place) => nodes[place]).filter((feeder) => "row" in feeder);
    if (!node.kernels.length && !node.feeders.length) continue;
    node.row = Math.max(most(node.feeders.map((feeder) => feeder.row)) + 1, 0);
    for (const feeder of node.feeders) feeder.users.push(node);
    shown.push(node);
  }
  const rows = [];
  for (const node of shown) {
    if (!node.feeders.length && node.users.length) node.row = least(node.users.map((user) => user.row)) - 1;
    (rows[node.row] ??= []).push(node);
  }
  rows.forEach((row) => {
    for (const node of row) node.wish = sum(node.feeders.map((feeder) => feeder.column)) / (node.feeders.length || 1);
    row.sort((a, b) => a.wish - b.wish).forEach((node, i) => (node.column = i - (row.length - 1) / 2));
  });
  const columns = Math.max(most(rows.map((row) => row.length)), 1);
  for (const node of shown) {
    node.x = BOX.margin + (node.column + columns / 2) * BOX.across;
    node.y = 12 + node.row * BOX.down;
  }
  return { shown, width: columns * BOX.across + 2 * BOX.margin, height: rows.length * BOX.down + 12 };
}

// An edge that skips rows goes around them.
function drawEdge(from, to) {
  const shared = from.kernels.find((kernel) => to.kernels.includes(kernel));
  let d = `M${from.x},${from.y + BOX.height}C${from.x},${to.y - 4} ${to.x},${from.y + BOX.height + 4} ${to.x},${to.y}`;
  if (to.row > from.row + 1) {
    const side = from.column < 0 ? -1 : 1, half = (side * BOX.width) / 2;
    const around = side * (Math.max(side * from.x, side * to.x) + BOX.width / 2 + BOX.margin);
    const [y0, y1] = [from.y + BOX.height / 2, to.y + BOX.height / 2];
    d = `M${from.x + half},${y0}C${around},${y0} ${around},${y1} ${to.x + half},${y1}`;
  }
  return svg("path", { d, ...(shared === undefined ? {} : ofKernel(shared)) });
}

function drawNode(node) {
  const left = node.x - BOX.width / 2, op = shorten(node.op, 18);
  const where = node.kernels.length ? `kernel ${node.kernels.join(", ")}` : "costs no launch";
  node.element = svg("g", node.kernels.length ? ofKernel(node.kernels.at(-1)) : {},
    svg("title", {}, `${node.label} (${node.op}): ${where}`),
    svg("rect", { x: left, y: node.y, width: BOX.width, height: BOX.height, rx: 6 }),
    svg("text", { x: left + 8, y: node.y + 16 }, op),
    svg("text", { x: left + BOX.width - 8, y: node.y + 16, "text-anchor": "end", class: "faint" },
      shorten(node.label, Math.max(28 - op.length, 3))));
  return node.element;
}

function drawGraph({ shown, width, height }) {
  return svg("svg", { class: "graph", viewBox: `0 0 ${width} ${height}` },
    shown.map((node) => node.feeders.map((feeder) => drawEdge(feeder, node))), shown.map(drawNode));
}

function drawStrip(plan, weights) {
  const total = sum(weights) || 1;
  let x = 0;
  return svg("svg", { class: "strip", viewBox: "0 0 1000 22", preserveAspectRatio: "none" }, plan.kernels.map((kernel) => {
    const width = (1000 * weights[kernel.index]) / total;
    x += width;
    return svg("rect", { ...ofKernel(kernel.index), x: x - width, width, height: 22 },
      svg("title", {}, `kernel ${kernel.index}: ${percent(width / 1000)}`));
  }));
}

// A logarithmic axis over whole decades, from pixel `start` to pixel `end`.
function logAxis(values, start, end) {
  const low = Math.floor(Math.log10(least(values))), high = Math.max(Math.ceil(Math.log10(most(values) * 1.2)), low + 1);
  const at = (value) => start + ((Math.log10(value) - low) / (high - low)) * (end - start);
  return { at, ticks: Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i)) };
}

function drawRoof(roof, x, y) {
  const floor = Math.max(x.ticks[0], y.ticks[0] / roof.bytes_per_second);
  const corners = [floor, roof.flops_per_second / roof.bytes_per_second, x.ticks.at(-1)];
  const height = (intensity) => y.at(Math.min(roof.flops_per_second, intensity * roof.bytes_per_second));
  return [
    svg("polyline", { points: corners.map((corner) => `${x.at(corner)},${height(corner)}`).join(" ") }),
    svg("text", { x: 92, y: 27 },
      `measured roof: ${amount(roof.flops_per_second, "FLOP/s")}, ${amount(roof.bytes_per_second, "B/s")}`),
  ];
}

// With times, a roofline. Without, each kernel's work: no figure is estimated.
function drawPlot(plan, times, roof) {
  const points = plan.kernels.map((kernel) => ({
    index: kernel.index,
    x: kernel.flops / (kernel.bytes_read + kernel.bytes_written),
    y: times ? (1e3 * kernel.flops) / times[kernel.index]?.ms : kernel.flops,
  })).filter((point) => point.x > 0 && point.y > 0 && isFinite(point.x * point.y));
  if (!points.length) return html("p", { class: "faint" }, plan.flops === null ? "The kernels' arithmetic is not known." : "No kernel does arithmetic.");
  const all = roof ? [...points, { x: roof.flops_per_second / roof.bytes_per_second, y: roof.flops_per_second * 1.3 }] : points;
  const x = logAxis(all.map((point) => point.x), 84, 620), y = logAxis(all.map((point) => point.y), 262, 12);
  return svg("svg", { class: "plot", viewBox: "0 0 640 300" },
    x.ticks.map((tick) => [svg("line", { x1: x.at(tick), x2: x.at(tick), y1: 12, y2: 262 }),
      svg("text", { x: x.at(tick), y: 277, "text-anchor": "middle" }, amount(tick))]),
    y.ticks.map((tick) => [svg("line", { x1: 84, x2: 620, y1: y.at(tick), y2: y.at(tick) }),
      svg("text", { x: 78, y: y.at(tick) + 4, "text-anchor": "end" }, amount(tick, times ? "FLOP/s" : "FLOP"))]),
    svg("text", { x: 352, y: 295, "text-anchor": "middle" }, "FLOP for each byte moved"),
    roof && drawRoof(roof, x, y),
    points.map((point) => svg("circle", { ...ofKernel(point.index), cx: x.at(point.x), cy: y.at(point.y), r: 5 },
      svg("title", {}, `kernel ${point.index}`))));
}

const kernelLink = (index) => html("button", { class: "link", "data-kernel": index }, `kernel ${index}`);
const chips = (texts) => html("div", { class: "chips" }, texts.map((text) => html("span", { class: "chip" }, text)));
const field = (title, parts) => parts.length > 0 && [html("h3", {}, title), parts];

function describeKernel(plan, kernel, time) {
  const reason = (edge, word, other) => html("p", {}, `${edge.from_node} → ${edge.to_node}, ${word} `, kernelLink(other),
    faint(` (${amount(edge.bytes, "B")}): `), edge.reason);
  const declined = (key) => [...new Set(kernel.stages.map((stage) => stage[key]).filter(Boolean))].map((text) => html("p", {}, text));
  const timing = time && `${duration(time.ms)}` + (time.bound ? `, ${percent(time.roofline_share)} of the ${time.bound} roofline` : "");
  return [
    html("h2", {}, `Kernel ${kernel.index} `, faint(kernel.name)),
    chips(kernel.labels),
    field("Rules", kernel.rules.length ? [html("p", {}, kernel.rules.map((rule) => `${rule.name} (${rule.kind})`).join(", "))] : []),
    field("Schedule", kernel.stages.map((stage) => html("p", {}, faint(`${stage.template}: `), stage.schedule))),
    field("Work", [html("p", {}, kernel.flops !== null && `${amount(kernel.flops, "FLOP")}, `,
      `reads ${amount(kernel.bytes_read, "B")}, writes ` +
      `${amount(kernel.bytes_written, "B")}`, timing ? `; ${timing}` : "")]),
    field("Not fused", [
      ...plan.edges.filter((edge) => edge.to === kernel.index).map((edge) => reason(edge, "from", edge.from)),
      ...plan.edges.filter((edge) => edge.from === kernel.index).map((edge) => reason(edge, "into", edge.to)),
    ]),
    field("Not joined with a sibling", declined("not_sibling")),
    field("Not packed", declined("not_packed")),
    field("Source", kernel.source ? [html("pre", { id: "source" }, kernel.source)] : []),
    plan.prelude && html("details", {}, html("summary", { class: "faint" }, "Prelude"), html("pre", {}, plan.prelude)),
  ];
}

function tile(plan, title, key, format) {
  const before = plan.unfused[key], after = plan[key], change = before ? after / before - 1 : 0;
  const note = Math.abs(change) >= 0.005 && html("span", { class: change < 0 ? "good" : "bad" }, (change < 0 ? "−" : "+") + percent(Math.abs(change)));
  return card(html("h2", {}, title, note), bars([
    { label: "unfused", value: before ?? 0, text: before === undefined ? "too large" : format(before), unfused: true },
    { label: `fusion ${plan.fusion}`, value: after, text: format(after) },
  ]));
}

function topKernels(plan, weights, format) {
  const top = [...plan.kernels].sort((a, b) => weights[b.index] - weights[a.index]).slice(0, 12);
  return bars(top.map((kernel) => ({
    label: kernelLink(kernel.index), value: weights[kernel.index], text: format(weights[kernel.index]),
    look: ofKernel(kernel.index),
    note: faint(shorten(kernel.labels[0] ?? "", 24) + (kernel.labels.length > 1 ? ` +${kernel.labels.length - 1}` : "")),
  })));
}

function graphTools(layout, graph, choose) {
  let scale = 1, found = -1;
  const resize = (wanted) => {
    scale = Math.min(Math.max(wanted, 0.02), 2);
    fill(graph, { width: layout.width * scale, height: layout.height * scale }, []);
  };
  const zoom = (factor) => (resize(scale * factor), showChosenKernel());
  resize(Math.min(Math.max(570 / layout.width, 0.7), 1)); // To fit, while the text can still be read.
  const findNext = (event) => {
    const text = event.target.value.toLowerCase();
    const matches = layout.shown.filter((node) => node.kernels.length && `${node.label} ${node.op}`.toLowerCase().includes(text));
    found = event.type === "input" ? 0 : found + 1;
    if (matches.length) choose(matches[found % matches.length].kernels[0], true);
  };
  return [
    html("input", { type: "search", size: 14, placeholder: "Find a node", oninput: findNext, onkeydown: (event) => event.key !== "Enter" || findNext(event) }),
    html("button", { title: "Zoom out", onclick: () => zoom(1 / 1.5) }, "−"),
    html("button", { title: "Zoom in", onclick: () => zoom(1.5) }, "+"),
  ];
}

// `result` is the row of `bench` that timed the plan, if any did.
function planView(plan, result) {
  const times = result?.kernels && Object.fromEntries(result.kernels.map((time) => [time.index, time]));
  const roof = result?.roofline?.flops_per_second ? result.roofline : null;
  const weights = plan.kernels.map((kernel) => (times ? times[kernel.index]?.ms ?? 0 : kernel.bytes_read + kernel.bytes_written));
  const layout = layOut(plan), graph = drawGraph(layout), bytes = (x) => amount(x, "B");
  const viewport = html("div", { class: "viewport" }, graph), detail = card(faint("This plan launches nothing."));

  function choose(index, scrolls) {
    for (const element of view.querySelectorAll(".chosen")) element.classList.remove("chosen");
    const nodes = layout.shown.filter((node) => node.kernels.includes(index));
    const marks = view.querySelectorAll(`svg [data-kernel="${index}"]`);
    for (const element of [...marks, ...nodes.map((node) => node.element)]) element.classList.add("chosen");
    detail.replaceChildren();
    fill(detail, { id: "detail", class: "card detail hued", style: ofKernel(index).style }, describeKernel(plan, plan.kernels[index], times?.[index]));
    showChosenKernel = () => {
      const scale = graph.getAttribute("width") / layout.width;
      if (nodes.length) viewport.scrollTo(nodes[0].x * scale - viewport.clientWidth / 2, nodes[0].y * scale - viewport.clientHeight / 3);
    };
    if (scrolls) showChosenKernel();
  }

  function onclick(event) {
    const target = event.target.closest("[data-kernel]");
    if (!target) return;
    choose(Number(target.dataset.kernel), !graph.contains(target));
    detail.scrollIntoView({ block: "nearest" });
  }

  const hidden = plan.nodes.length - layout.shown.length, isKnown = plan.plan_known !== false;
  const view = html("div", { class: "stack", onclick },
    plan.note && card(html("p", { id: "note" }, plan.note)),
    html("div", { class: "tiles" }, tile(plan, "Launches", "launches", String),
      isKnown && tile(plan, "Memory traffic", "bytes", bytes),
      tile(plan, "Peak memory", "peak_bytes", bytes)),
    html("div", { class: "columns" },
      card(html("div", { class: "tools" }, html("h2", {}, "Graph ", faint("by kernel")), graphTools(layout, graph, choose)),
        drawStrip(plan, weights),
        html("p", { class: "faint" }, `Launches in order, by ${times ? "time" : "traffic"}.`,
          hidden && isKnown ? ` ${hidden} of ${plan.nodes.length} nodes cost nothing and are not drawn.` : ""),
        viewport),
      detail),
    html("div", { class: "columns" },
      card(html("h2", {}, times ? "Roofline" : ["Work ", faint("(bench --html adds the measured roofline)")]), drawPlot(plan, times, roof)),
      card(html("h2", {}, times ? "Slowest kernels" : "Most traffic"), topKernels(plan, weights, times ? duration : bytes))));
  if (plan.kernels.length) choose(0, false);
  return view;
}

function planPage(plan) {
  const facts = [`${plan.nodes.length} nodes`, plan.flops !== null && amount(plan.flops, "FLOP"),
    `${amount(plan.weight_bytes, "B")} of weights`, `${plan.target} schedule`, plan.precision, plan.device];
  return [heading(plan.model, [facts.filter(Boolean).join(" · ")]), planView(plan)];
}
