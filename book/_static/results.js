// Table layout, scroll hints, the gene lookup, and the link to it from the site's search results.
document.addEventListener("DOMContentLoaded", () => {
  const isSentence = (cell) => cell.textContent.length > 45;
  const wrapLongCells = () => {
    for (const cell of document.querySelectorAll("table.results td")) {
      const text = cell.textContent;
      cell.classList.toggle("long", text.length > 30 || (text.length > 14 && /[a-z]{3}/i.test(text)));
      cell.classList.toggle("longest", isSentence(cell));
    }
    for (const table of document.querySelectorAll("table.results, table.table")) {
      const headings = [...table.tHead?.rows[0].cells ?? []].map((cell) => cell.textContent);
      if ([...table.querySelectorAll("td")].some(isSentence)) table.classList.add("stacked");
      for (const cell of table.querySelectorAll("td")) cell.dataset.heading = headings[cell.cellIndex];
    }
    for (const container of document.querySelectorAll(".scroll, .dt-layout-table > div, .pst-scrollable-table-container")) resizeObserver.observe(container);
  };
  // On a narrow viewport, a table that overflows or has sentences is stacked as labelled values.
  // Mobile browsers hide scroll bars, so a container that still overflows gets a scroll hint.
  const resizeObserver = new ResizeObserver((entries) => requestAnimationFrame(() => {
    for (const { target } of entries) {
      if (target.scrollWidth > target.clientWidth) target.querySelector("table")?.classList.add("stacked");
      target.classList.toggle("too-wide", target.scrollWidth > target.clientWidth + 8);
    }
  }));
  wrapLongCells();
  // Sortable tables render their rows asynchronously, and again for each page.
  new MutationObserver(wrapLongCells).observe(document.body, { childList: true, subtree: true });
  const input = document.getElementById("gene");
  if (input) setUpLookup(input);
  const results = document.getElementById("search-results");
  if (results) addLookupLink(results);
});

function addLookupLink(results) {
  const query = new URLSearchParams(location.search).get("q")?.trim().toLowerCase();
  const script = createElement("script");
  script.src = "tables/look_up_genes/genes.js";
  script.onload = () => {
    const genes = window.topicModels.flatMap((model) => model.genes.map(([gene]) => gene));
    const gene = genes.find((name) => name.toLowerCase() === query);
    if (!gene) return;
    const link = createElement("a", `See how much of ${gene} each topic has`);
    link.href = `look_up_genes.html#${encodeURIComponent(gene)}`;
    const paragraph = createElement("p", link);
    paragraph.className = "gene-link";
    results.before(paragraph);
  };
  if (query) document.head.append(script);
}

function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children); // strings become text nodes and are never parsed as HTML
  return element;
}

// A gene's weights are (topic, weight, rank) for each topic that did not trim it. Its levels are
// one for each topic, and then (topic, log2 fold change, FDR) for each topic that it drives.
function renderGeneTable(model, geneIndex) {
  const [gene, weights] = model.genes[geneIndex];
  const levels = model.levels?.[geneIndex];
  const headings = ["topic", "weight", "rank"];
  const rows = model.topics.map((topic, i) => [topic, model.floors[i], "trimmed"]);
  for (let i = 0; i < weights.length; i += 3) {
    rows[weights[i]].splice(1, 2, weights[i + 1], weights[i + 2]);
  }
  if (levels) {
    headings.splice(1, 0, "per million", "log2 fold change", "FDR");
    rows.forEach((row, i) => row.splice(1, 0, levels[i], "", ""));
    for (let i = rows.length; i < levels.length; i += 3) {
      rows[levels[i]].splice(2, 2, levels[i + 1], levels[i + 2]);
    }
  }
  rows.sort((a, b) => b[1] - a[1]);
  const createRow = (tag, values) => createElement("tr", ...values.map((value) => createElement(tag, value)));
  const table = createElement(
    "table",
    createElement("thead", createRow("th", headings)),
    createElement("tbody", ...rows.map((row) => createRow("td", row))),
  );
  table.className = "results";
  const scrollContainer = createElement("div", table);
  scrollContainer.className = "scroll";
  return createElement("div", createElement("h3", window.topicModels.length > 1 ? `${gene} in ${model.name}` : gene), scrollContainer);
}

function setUpLookup(input) {
  const index = new Map();
  for (const model of window.topicModels) {
    for (const [geneIndex, [gene]] of model.genes.entries()) {
      const key = gene.toLowerCase();
      if (!index.has(key)) index.set(key, []);
      index.get(key).push([model, geneIndex]);
    }
  }
  const keys = [...index.keys()].sort();
  const renderResults = () => {
    const query = input.value.trim();
    const queryKey = query.toLowerCase();
    const suggestions = (queryKey ? keys.filter((key) => key.startsWith(queryKey)) : []).slice(0, 12).map((key) => {
      const [model, geneIndex] = index.get(key)[0];
      return model.genes[geneIndex][0];
    });
    document.getElementById("gene-names").replaceChildren(...suggestions.map((gene) => new Option(gene)));
    const suggestionText = suggestions.length ? ` These genes begin the same way: ${suggestions.join(", ")}.` : "";
    const notFoundMessage = query ? [createElement("p", `No model has the gene ${query}.${suggestionText}`)] : [];
    const geneTables = index.get(queryKey)?.map((match) => renderGeneTable(...match));
    document.getElementById("gene-result").replaceChildren(...(geneTables ?? notFoundMessage));
  };
  // The URL fragment stores the query, so that history navigation and links restore it.
  input.addEventListener("input", () => {
    history.replaceState(null, "", `#${encodeURIComponent(input.value)}`);
    renderResults();
  });
  const restoreQuery = () => {
    input.value = new URLSearchParams(`gene=${location.hash.slice(1)}`).get("gene");
    renderResults();
  };
  window.addEventListener("pageshow", restoreQuery);
  window.addEventListener("hashchange", restoreQuery);
}
