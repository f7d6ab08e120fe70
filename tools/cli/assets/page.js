// Shared parts, and the start. Text from a report reaches the page only as text nodes.

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else node.setAttribute(key, value);
  }
  for (const child of children.flat(3)) if (child || child === 0) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const faint = (text) => html("span", { class: "faint" }, text);
const card = (...children) => html("section", { class: "card" }, children);

const figures = (x) => String(Number(x.toPrecision(3)));
const duration = (ms) => (ms >= 999.5 ? `${figures(ms / 1000)} s` : `${figures(ms)} ms`);
const percent = (share) => `${Math.round(100 * share)}%`;
const sum = (values) => values.reduce((a, b) => a + b, 0);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const shorten = (text, length) => (text.length > length ? "…" + text.slice(1 - length) : text);

function amount(x, unit = "") {
  let step = 0;
  for (; x >= 999.5 && step < 5; step++) x /= 1000;
  return `${figures(x)} ${["", "k", "M", "G", "T", "P"][step]}${unit}`.trim();
}

// Rows of {label, value, text, note, unfused, look}, to one scale. `look` is attributes for the bar.
function bars(rows) {
  const longest = most(rows.map((row) => row.value)) || 1;
  return html("div", { class: "bars" }, rows.map((row) => [
    html("span", { class: "faint" }, row.label),
    html("div", row.look ?? {},
      html("div", { class: row.unfused ? "bar unfused" : "bar", style: `width:${(100 * row.value) / longest}%` })),
    html("span", {}, row.text),
    html("span", {}, row.note),
  ]));
}

function heading(title, facts) {
  document.title = `${title} · clfuse`;
  return html("header", {}, html("h1", {}, title), facts.map((fact) => html("p", { class: "faint" }, fact)));
}

const report = JSON.parse(document.getElementById("report").textContent);
document.body.append(...(report.results ? benchPage(report.results) : planPage(report)));
showChosenKernel();
