// The data that the page carries, unpacked and indexed.

const ARRAYS = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array };

async function unpack(script) {
  const text = atob(script.textContent);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return [script.dataset.name, await new Response(stream).arrayBuffer()];
}

const scripts = document.querySelectorAll("script[data-name]");
export const parts = Object.fromEntries(await Promise.all([...scripts].map(unpack)));
const decode = (name) => new TextDecoder().decode(parts[name]);
export const data = JSON.parse(decode("data"));
export const arrays = Object.fromEntries(
  Object.entries(data.arrays).map(([name, kind]) => [name, new ARRAYS[kind](parts[name])]),
);

/** A CSV part as one array of text for each column, without the marks that guard spreadsheets. */
function readTable(name) {
  const cell = /(?:"((?:[^"]|"")*)"|([^,\n]*))([,\n])/y;
  const text = decode(`${name}.shown` in parts ? `${name}.shown` : `${name}.csv`);
  const columns = [];
  for (let found = cell.exec(text), place = 0; found; found = cell.exec(text)) {
    const value = found[2] ?? found[1].replaceAll('""', '"');
    columns[place] ??= [];
    columns[place].push(value[0] === "'" ? value.replace(/^'(?=[=+\-@\t\r])/, "") : value);
    place = found[3] === "," ? place + 1 : 0;
  }
  return Object.fromEntries(columns.map((column) => [column[0], column.slice(1)]));
}

export const tables = Object.fromEntries(
  Object.keys(data.sections).map((name) => [name, readTable(name)]),
);

/** The numbers of the rows of a table that pass a test. */
export function rowsWhere(table, test) {
  return [...Object.values(table)[0].keys()].filter(test);
}

/** Looks things up by their species and name. */
class Index {
  bySpecies = new Map(data.species.map((one) => [one.name, new Map()]));

  add(species, name, number) {
    if (!this.bySpecies.get(species).has(name)) this.bySpecies.get(species).set(name, number);
  }

  get(species, name) {
    return this.bySpecies.get(species)?.get(name);
  }
}

export const speciesOf = (gene) => data.species[arrays.geneSpecies[gene]].name;
export const typeIndex = new Index();
export const geneIndex = new Index();
for (const [number, type] of data.types.entries()) typeIndex.add(type.species, type.name, number);
for (const [gene, symbol] of data.symbols.entries()) geneIndex.add(speciesOf(gene), symbol, gene);

/** The numbers of each species' types, in the order of its rows of means. */
export const typesOf = data.species.map((one) => [...typeIndex.bySpecies.get(one.name).values()]);

/** A gene's homologs, closest first. */
export function homologsOf(gene) {
  const { homologA, homologB, bitScores, correlations } = arrays;
  const found = [];
  for (let edge = 0; edge < homologA.length; edge++) {
    if (homologA[edge] !== gene && homologB[edge] !== gene) continue;
    const other = homologA[edge] + homologB[edge] - gene;
    found.push({ gene: other, bits: bitScores[edge], correlation: correlations[edge] / 100 - 1 });
  }
  return found.sort((a, b) => b.bits - a.bits || b.correlation - a.correlation);
}

/** A gene's mean log2 expression in each type of its species, or null if the page lacks that. */
export function meansOf(gene) {
  const [species, row] = [arrays.geneSpecies[gene], arrays.meanRows[gene]];
  if (row < 0) return null;
  const [types, means] = [typesOf[species], arrays[`means${species}`]];
  return new Map(types.map((type, n) => [type, means[row * types.length + n] / data.steps]));
}
