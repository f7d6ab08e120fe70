// The results of `bench`: bars for every model, and the plan of any one.

const machineOf = (result) => `${result.device.name ?? result.device.choice} on ${result.host.name}`;
const subjectOf = (result) => result.model + (result.batch === 1 ? "" : `, batch ${result.batch}`);

function resultBar(result, label) {
  if (result.error) return { label, value: 0, text: html("span", { class: "bad", title: result.error }, "failed") };
  const gain = result.speedup && html("span", { class: result.speedup >= 0.95 ? "good" : "bad" }, `${result.speedup.toFixed(2)}×`);
  const detail = `p90 ${duration(result.p90_ms)}, spread ${percent(result.spread ?? 0)}, ${result.launches} launches, ` +
    `checked against ${result.checked_against ?? "nothing"}`;
  return {
    label, value: result.median_ms, unfused: result.fusion === "none",
    text: html("span", { title: detail }, duration(result.median_ms)),
    note: [gain, result.baseline?.regressed && html("span", { class: "bad" }, " slower than the baseline")],
  };
}

function benchPage(results) {
  const machines = [...new Set(results.map(machineOf))], groups = new Map();
  for (const result of results) groups.set(subjectOf(result), [...(groups.get(subjectOf(result)) ?? []), result]);
  const tag = (machine) => (machines.length > 1 ? `#${machines.indexOf(machine) + 1} ` : "");
  const variantOf = (result) => tag(machineOf(result)) + (result.fusion === "none" ? "unfused" : `fusion ${result.fusion}`) +
    (result.gemm === "auto" ? "" : `, ${result.gemm}`);

  const planned = results.filter((result) => result.plan), holder = html("div", {});
  const showPlan = (place) => holder.replaceChildren(planView(planned[place].plan, planned[place]));
  const chooser = html("select", { onchange: () => (showPlan(chooser.selectedIndex), showChosenKernel()) },
    planned.map((result) => html("option", {}, `${subjectOf(result)}: ${variantOf(result)}`)));
  chooser.selectedIndex = Math.max(planned.findIndex((result) => result.fusion !== "none"), 0);
  if (planned.length) showPlan(chooser.selectedIndex);

  const errors = [...new Set(results.map((result) => result.error).filter(Boolean))];
  const times = card(
    html("div", { class: "tools" }, html("h2", {}, "Median time ", faint("from host inputs to host outputs")),
      planned.length > 0 && html("label", {}, faint("Plan below "), chooser)),
    html("div", { class: "results" }, [...groups].map(([subject, rows]) =>
      html("div", {}, groups.size > 1 && html("p", {}, subject), bars(rows.map((result) => resultBar(result, variantOf(result))))))),
    errors.map((error) => html("p", { class: "bad" }, error)));
  return [
    heading(groups.size === 1 ? subjectOf(results[0]) : "clfuse bench", machines.map((machine) => tag(machine) + machine)),
    html("div", { class: "stack" }, times, holder),
  ];
}
