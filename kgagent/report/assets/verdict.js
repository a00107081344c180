// Draws the records that kgagent.report.record makes. Users' text only ever becomes text nodes.
var kgagent = (() => {
  "use strict";

  const STAGES = {
    prior: "Base rate",
    graph: "Graph",
    text: "Text",
    llm: "LLM",
    time: "Dates",
    providers: "Providers",
    person: "A person",
    limit: "Held back",
  };
  const STANCES = { supports: "Supporting quote", refutes: "Quote against it", neutral: "Related quote" };

  // Children that are null, false or empty are left out.
  function el(tag, className, ...children) {
    const node = document.createElement(tag);
    if (className) node.className = className;
    node.append(...children.flat().filter(Boolean));
    return node;
  }

  function percent(share) {
    return share > 0.9905 ? ">99%" : share < 0.0095 ? "<1%" : `${Math.round(share * 100)}%`;
  }

  function badge(record) {
    return el("span", `kg-badge kg-${record.verdict}`, record.verdict);
  }

  // <bdi> keeps a right-to-left name from swapping places with its neighbours.
  function triple([head, relation, tail]) {
    const parts = [el("bdi", "", head), " ", el("bdi", "kg-relation", relation || "and"), " ", el("bdi", "", tail)];
    return el("span", "kg-triple", parts);
  }

  function figure(className, title, detail, ...body) {
    return el("figure", className, el("figcaption", "", el("b", "", title), " ", detail), body);
  }

  function quote(item) {
    const source = el(item.link ? "a" : "span", "", item.document ?? "the claim’s own text");
    if (item.link) Object.assign(source, { href: item.link, target: "_blank", rel: "noopener noreferrer" });
    const text = el("blockquote", "", item.before, el("mark", "", item.text), item.after);
    text.dir = "auto";
    return figure(`kg-quote kg-${item.stance}`, STANCES[item.stance], source, text);
  }

  function chain({ nodes, edges }, claimed) {
    const steps = edges.map(([name, forward], at) => {
      const edge = el("span", `kg-edge ${forward ? "kg-forward" : "kg-backward"}`, name);
      edge.title = (forward ? [nodes[at], name, nodes[at + 1]] : [nodes[at + 1], name, nodes[at]]).join(" → ");
      return [edge, el("span", "kg-node", nodes[at + 1])];
    });
    const line = el("div", "kg-steps", el("span", "kg-node", nodes[0]), steps.flat());
    const claim = claimed && el("div", "kg-claimed", el("span", "", `claim: ${claimed}`));
    return el("div", edges.length > 1 ? "kg-chain kg-long" : "kg-chain", line, claim);
  }

  function facts(item, record) {
    const chains = item.chains.map((one) => chain(one, item.closes && record.triple[1]));
    if (item.kind === "conflict") return figure("kg-facts", "Conflict", item.rule, ...chains);
    const strength = `confidence ${percent(item.confidence)}, support ${item.support.toLocaleString("en")}`;
    return figure("kg-facts", "Rule", strength, ...chains, el("code", "", item.rule));
  }

  // Each row starts where the one above it ended.
  function signals(moves) {
    const chance = (logOdds) => 1 / (1 + Math.exp(-logOdds));
    let total = 0;
    const rows = moves.map(([stage, move]) => {
      const [from, to] = [chance(total), chance((total += move))];
      const bar = el("span", `kg-move ${move > 0 ? "kg-supported" : move < 0 ? "kg-refuted" : ""}`);
      bar.style.left = `${100 * Math.min(from, to)}%`;
      bar.style.width = `${100 * Math.abs(to - from)}%`;
      const track = el("span", "kg-track", bar);
      track.title = `${move > 0 ? "+" : ""}${move.toFixed(2)} in log-odds`;
      const name = Object.hasOwn(STAGES, stage) ? STAGES[stage] : stage;
      const change = move ? `${percent(from)} → ${percent(to)}` : "no change";
      return [el("span", "", name), track, el("span", "kg-figure", change)];
    });
    return figure("kg-signals", "How the probability moved", "", el("div", "kg-moves", rows.flat()));
  }

  function particulars(record) {
    const rows = [
      ["Statement", record.statement],
      ["Valid", record.when],
      ["As written", record.written?.join(" | ")],
      ["Id", record.id],
      ["Source", record.source],
      ["Provider", record.provider],
      ["Label", record.label?.toString()],
    ].filter(([, value]) => value);
    const terms = rows.flatMap(([name, value]) => [el("dt", "", name), el("dd", "", value)]);
    return rows.length > 0 && el("dl", "kg-particulars", terms);
  }

  function drawVerdict(record, { headline = true, explanation = true } = {}) {
    const chance = record.probability !== undefined && `${percent(record.probability)} likely · `;
    const evidence = (record.evidence ?? []).map((item) =>
      item.kind === "quote" ? quote(item) : facts(item, record),
    );
    const related = (title, names) => figure("", title, "", triple(names));
    if (record.suggestion) evidence.push(related("More likely", record.suggestion));
    for (const rival of record.rivals ?? []) evidence.push(related("Clashes with another claim", rival));
    const side = [record.signals && signals(record.signals), particulars(record)];
    return el(
      "div",
      "kg-verdict",
      headline &&
        el("div", "kg-headline", badge(record), triple(record.triple), el("small", "", chance, record.reason)),
      explanation && el("p", "kg-explanation", record.explanation),
      el("div", "kg-columns", el("div", "kg-evidence", evidence), el("div", "kg-side", side)),
    );
  }

  // Turns the plain cards of a notebook into drawn ones.
  function drawCards() {
    for (const card of document.querySelectorAll(".kg-card[data-verdict]")) {
      card.replaceChildren(drawVerdict(JSON.parse(card.dataset.verdict)));
      delete card.dataset.verdict;
    }
  }

  return { el, percent, badge, triple, drawVerdict, drawCards };
})();
