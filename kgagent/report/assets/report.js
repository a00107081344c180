// The report's table of claims. Rows are drawn a page at a time, and evidence when a row is opened.
(() => {
  "use strict";

  const PAGE = 50;
  const MOST_PRINTED = 2000;
  const { el, badge, triple, percent, drawVerdict } = kgagent;
  const byId = (id) => document.getElementById(id);
  if (!byId("claims")) return;

  const records = JSON.parse(byId("records").textContent);
  const collator = new Intl.Collator("en", { numeric: true });
  const value = (record, field) => (field === "relation" ? record.triple[1] : record[field]);
  const VERDICTS = ["error", "refuted", "uncertain", "supported"];
  const ORDERS = {
    row: (a, b) => a.row - b.row,
    verdict: (a, b) => VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict),
    claim: (a, b) => a.triple.reduce((order, name, at) => order || collator.compare(name, b.triple[at]), 0),
    reason: (a, b) => collator.compare(a.reason, b.reason),
    probability: (a, b) => (a.probability ?? -1) - (b.probability ?? -1),
  };
  const filters = [...document.querySelectorAll(".tools select")];
  const heads = [...document.querySelectorAll("[data-sort]")];
  let matching = records;
  let shown = PAGE;

  const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  const number = (count) => count.toLocaleString("en");

  function searchable(record) {
    const { triple, written, id, source, provider, statement, explanation, evidence = [] } = record;
    const quotes = evidence.map((item) => [item.text, item.document]);
    return fold([triple, written, id, source, provider, statement, explanation, quotes].flat(2).join("\n"));
  }

  function drawRow(record) {
    const summary = el(
      "summary",
      "",
      el("span", "row note", String(record.row)),
      badge(record),
      el("span", "claim", triple(record.triple), el("span", "why", record.explanation)),
      el("span", "note", record.reason),
      el("span", "chance", record.probability === undefined ? "–" : percent(record.probability)),
    );
    const row = el("details", "", summary);
    const drawEvidence = () => row.append(drawVerdict(record, { headline: false, explanation: false }));
    row.addEventListener("toggle", drawEvidence, { once: true });
    return row;
  }

  function draw(count = shown) {
    const rows = matching.slice(0, count).map((record) => (record.node ??= drawRow(record)));
    byId("rows").replaceChildren(...rows);
    const filtered = matching.length < records.length;
    byId("count").textContent = rows.length
      ? `Showing ${number(rows.length)} of ${number(matching.length)}${filtered ? " that match" : ""}.`
      : "No claim matches.";
    byId("more").hidden = rows.length === matching.length;
    byId("clear").hidden = !filtered;
  }

  function update() {
    const words = fold(byId("search").value).split(/\s+/).filter(Boolean);
    const chosen = filters.filter((filter) => filter.value).map((filter) => [filter.name, filter.value]);
    const { sort, direction } = heads.find((head) => head.dataset.direction).dataset;
    matching = records
      .filter((record) => chosen.every(([field, wanted]) => value(record, field) === wanted))
      .filter((record) => words.every((word) => (record.words ??= searchable(record)).includes(word)))
      .sort((a, b) => direction * ORDERS[sort](a, b));
    draw((shown = PAGE));
  }

  function showOnly(field, wanted) {
    byId("search").value = "";
    for (const filter of filters) {
      filter.value = filter.name === field ? wanted : "";
      if (filter.selectedIndex < 0) filter.add(new Option(wanted, wanted, false, true));
    }
    update();
  }

  for (const filter of filters) {
    const values = [...new Set(records.map((record) => value(record, filter.name)))].filter(Boolean);
    for (const name of values.sort(collator.compare)) filter.add(new Option(name, name));
    filter.hidden = values.length === 0;
    filter.addEventListener("change", update);
  }
  for (const head of heads) {
    head.addEventListener("click", () => {
      const direction = head.dataset.direction === "1" ? -1 : 1;
      for (const other of heads) delete other.dataset.direction;
      head.dataset.direction = direction;
      update();
    });
  }
  for (const button of document.querySelectorAll("[data-field]")) {
    button.addEventListener("click", () => {
      showOnly(button.dataset.field, button.dataset.value);
      byId("claims").scrollIntoView();
    });
  }
  byId("search").addEventListener("input", update);
  byId("clear").addEventListener("click", () => showOnly());
  byId("more").addEventListener("click", () => draw((shown *= 2)));
  addEventListener("beforeprint", () => draw(Math.max(shown, MOST_PRINTED)));
  addEventListener("afterprint", () => draw());
  update();
})();
