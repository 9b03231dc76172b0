// The panel that says what is known of the chosen type, match, family, gene or program.

import { linkTo } from "cellkin/choice";
import { data, geneIndex, meansOf, rowsWhere, speciesOf, tables, typeIndex } from "cellkin/data";
import {
  count,
  downloadSvg,
  geneLink,
  html,
  joined,
  picture,
  roomFor,
  shorten,
  svg,
  typeLink,
} from "cellkin/elements";

const BARS = 8;
const HOMOLOGS = 12;
const GENES_DRAWN = 4;
const LEADING = 12;

const paragraph = (...children) => html("p", {}, ...children);
const fixed = (value) => (+value).toFixed(2);

function aboutType(type) {
  const { species, name, cells } = data.types[type];
  const ownRows = (table) =>
    rowsWhere(table, (row) => table.species[row] === species && table.type[row] === name);
  const { matches, families } = tables;
  const verdicts = ownRows(matches).map((row) => {
    const best = typeIndex.get(matches.other_species[row], matches.best_match[row]);
    const figures = ` Its probability is ${fixed(matches.probability[row])}, with a score of ${fixed(matches.score_out[row])} out and ${fixed(matches.score_back[row])} back.`;
    const likeliest =
      best === undefined ? [] : [" The likeliest type is ", typeLink(best, false), ".", figures];
    return paragraph(
      html("b", {}, `In ${matches.other_species[row]}: ${matches.verdict[row]}. `),
      matches.reason[row],
      ...likeliest,
    );
  });
  const family = ownRows(families).map((row) =>
    html("a", { href: linkTo("family", families.family[row]) }, `, family ${families.family[row]}`),
  );
  return [
    html("h3", {}, typeLink(type), html("small", {}, `, ${count(cells)} cells`, ...family)),
    ...verdicts,
  ];
}

function leadingPairs(choice) {
  const table = tables.gene_pairs;
  const isChosen = (row, end) =>
    choice.types.has(typeIndex.get(table[`species_${end}`][row], table[`type_${end}`][row]));
  const rows = rowsWhere(table, (row) =>
    ["a", "b"][choice.kind === "match" ? "every" : "some"]((end) => isChosen(row, end)),
  );
  const pairs = rows.slice(0, LEADING).map((row) => {
    const [a, b] = ["a", "b"].map((end) =>
      geneLink(geneIndex.get(table[`species_${end}`][row], table[`symbol_${end}`][row])),
    );
    return html("span", {}, a, " / ", b);
  });
  return pairs.length
    ? [paragraph(html("b", {}, "Genes that say so: "), ...joined(pairs), ".")]
    : [];
}

/** Bars of the types in which some genes are highest. */
function expression(genes) {
  const lines = genes.flatMap((gene) => {
    const means = [...(meansOf(gene) ?? [])].sort((a, b) => b[1] - a[1]).slice(0, BARS);
    return [
      { title: `${data.symbols[gene]} (${speciesOf(gene)})` },
      ...means.map(([type, mean]) => ({ ...data.types[type], mean })),
    ];
  });
  const left = roomFor(lines.map((line) => shorten(line.name ?? "")));
  const top = Math.max(0.1, ...lines.map((line) => line.mean ?? 0));
  const shapes = lines.flatMap((line, n) => {
    const [y, width] = [14 * n + 11, (180 * line.mean) / top];
    if (line.title) return [svg("text", { y, "font-weight": "bold" }, line.title)];
    const bar = svg("rect", { x: left, y: y - 9, width, height: 10, fill: line.color });
    const name = svg("text", { x: left - 4, y, "text-anchor": "end" }, shorten(line.name));
    return [
      svg("a", { href: linkTo("type", line.species, line.name) }, name, bar),
      svg("text", { x: left + width + 4, y }, line.mean.toFixed(1)),
    ];
  });
  const bars = picture(left + 220, 14 * lines.length + 2, ...shapes);
  const save = html("button", { class: "save" }, "SVG");
  save.addEventListener("click", () => downloadSvg("expression.svg", bars));
  const caption =
    "Mean log2 expression, in the types that have the most. A gene without bars was not detected, or did not fit in this page. ";
  return html("figure", {}, bars, html("figcaption", {}, caption, save));
}

const PANELS = {
  type: (choice) => [...[...choice.types].flatMap(aboutType), ...leadingPairs(choice)],
  match: (choice) => [...leadingPairs(choice), ...[...choice.types].flatMap(aboutType)],
  family: (choice) => [
    html("h3", {}, choice.title),
    paragraph(...joined([...choice.types].map((type) => typeLink(type)))),
    ...leadingPairs(choice),
  ],
  program({ title, rows }) {
    const table = tables.programs;
    const lists = data.species.flatMap(({ name }) => {
      const genes = rows.filter((row) => table.species[row] === name).slice(0, LEADING);
      const links = genes.map((row) => geneLink(geneIndex.get(name, table.symbol[row])));
      return genes.length
        ? [
            paragraph(
              html("b", {}, `${name}: `),
              ...joined(links),
              ". Most active in ",
              typeLink(typeIndex.get(name, table.type[genes[0]]), false),
              ".",
            ),
          ]
        : [];
    });
    return [
      html("h3", {}, title),
      paragraph(
        `It is found in ${table.found_in[rows[0]]}, and its conservation is ${fixed(table.conservation[rows[0]])}.`,
      ),
      ...lists,
    ];
  },
  gene({ title, gene, homologs }) {
    const row = (tag, ...cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
    const rows = homologs
      .slice(0, HOMOLOGS)
      .map((one) =>
        row("td", geneLink(one.gene, true), `${+one.bits.toFixed(1)}`, fixed(one.correlation)),
      );
    const about = `${rows.length} of ${homologs.length} homologs. The bit score measures how alike two sequences are, and the correlation how alike their expression is.`;
    const list = [
      html("table", {}, row("th", "Homolog", "Bit score", "Correlation"), ...rows),
      html("p", { class: "about" }, about),
    ];
    const drawn = [gene, ...homologs.map((one) => one.gene)].slice(0, GENES_DRAWN);
    return [
      html("h3", {}, title, " ", html("small", {}, data.ids[gene])),
      ...(rows.length ? list : [paragraph("It has no homolog in the other atlases.")]),
      expression(drawn),
    ];
  },
};

export function showDetails(choice) {
  document.getElementById("details").replaceChildren(...(PANELS[choice.kind]?.(choice) ?? []));
}
