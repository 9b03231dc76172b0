// What the reader has chosen. It lives in the address, so every choice is a plain link.

import {
  arrays,
  data,
  geneIndex,
  homologsOf,
  meansOf,
  rowsWhere,
  tables,
  typeIndex,
} from "cellkin/data";

const VIEW = ["color", "split"];

export const address = () => new URLSearchParams(location.hash.slice(1));

/** The link that chooses something, such as `linkTo("type", "human", "beta")`. */
export function linkTo(kind, ...names) {
  const parts = kind ? [["show", kind], ...names.map((name) => ["name", name])] : [];
  return `#${new URLSearchParams(parts)}`;
}

/** Follow a link, and keep how the cells are shown. A gene or a program brings its own colours. */
export function choose(link) {
  const [now, next] = [address(), new URLSearchParams(link.slice(1))];
  for (const key of VIEW) if (now.has(key)) next.set(key, now.get(key));
  const colorings = ["gene", "program"];
  if (colorings.includes(next.get("show"))) next.set("color", next.get("show"));
  else if (colorings.includes(next.get("color"))) next.delete("color");
  go(next);
}

export function setView(key, value) {
  const next = address();
  if (value) next.set(key, value);
  else next.delete(key);
  go(next);
}

function go(parts) {
  // Unlike setting location.hash, this never scrolls the page.
  history.pushState(null, "", `#${parts}`);
  dispatchEvent(new Event("hashchange"));
}

function typesIn(table, rows) {
  return rows.map((row) => typeIndex.get(table.species[row], table.type[row]));
}

const KINDS = {
  type(species, name) {
    const type = typeIndex.get(species, name);
    if (type === undefined) return null;
    const { species_a, type_a, species_b, type_b } = tables.type_scores;
    const related = species_a
      .map((_, row) => [
        typeIndex.get(species_a[row], type_a[row]),
        typeIndex.get(species_b[row], type_b[row]),
      ])
      .filter((pair) => pair.includes(type));
    return { title: `${name} (${species})`, types: [type], lit: [type, ...related.flat()] };
  },
  match(a, first, b, second) {
    const types = [typeIndex.get(a, first), typeIndex.get(b, second)];
    return types.includes(undefined)
      ? null
      : { title: `${first} (${a}) and ${second} (${b})`, types };
  },
  family(number) {
    const table = tables.families;
    const rows = rowsWhere(table, (row) => table.family[row] === number);
    return rows.length ? { title: `family ${number}`, types: typesIn(table, rows) } : null;
  },
  program(number) {
    const table = tables.programs;
    const rows = rowsWhere(table, (row) => table.program[row] === number);
    const genes = rows.map((row) => geneIndex.get(table.species[row], table.symbol[row]));
    return rows.length
      ? { title: `program ${number}`, program: +number, rows, genes, lit: typesIn(table, rows) }
      : null;
  },
  gene(species, symbol) {
    const gene = geneIndex.get(species, symbol);
    if (gene === undefined) return null;
    const homologs = homologsOf(gene);
    const closest = data.species.map((_, own) =>
      [gene, ...homologs.map((one) => one.gene)].find((one) => arrays.geneSpecies[one] === own),
    );
    const lit = closest.flatMap((one) => {
      const means = [...((one === undefined ? null : meansOf(one)) ?? [])];
      const top = means.reduce((most, [, mean]) => Math.max(most, mean), 0);
      return means.filter(([, mean]) => mean > 0.7 * top).map(([type]) => type);
    });
    return { title: `${symbol} (${species})`, gene, genes: [gene], homologs, closest, lit };
  },
};

/** The choice in the address: the `types` or `genes` that tables keep to, and the types that are `lit`. */
export function currentChoice() {
  const kind = address().get("show");
  const found = Object.hasOwn(KINDS, kind) ? KINDS[kind](...address().getAll("name")) : null;
  const sets = { types: found?.types, genes: found?.genes, lit: found?.lit ?? found?.types };
  for (const key of Object.keys(sets)) sets[key] = new Set(sets[key]);
  return { ...found, ...sets, kind: found ? kind : null };
}
