// The tables: they sort, filter, follow the reader's choice, and say when they are cut.

import { linkTo } from "cellkin/choice";
import { data, geneIndex, parts, tables, typeIndex } from "cellkin/data";
import { count, dot, download, geneLink, html, joined, typeLink } from "cellkin/elements";

const FIRST_ROWS = 15;
const MORE_ROWS = 200;
const WHOLE_ROWS = 100; // of a table that is meant to be read whole; in print it has no limit
const NUMBERS =
  /^(n_|score|prob|q_|weight|cons|coh|corr|bit|diff|shared_|spec.*_diff|effect|fold|conf|align|read|used|program|family)|(share|correlation)$/;

function formatted(value, name) {
  if (value === "" || !NUMBERS.test(name)) return { True: "yes", False: "no" }[value] ?? value;
  if (/^(n_|read|used)/.test(name) || (name === "bit_score" && value >= 10))
    return count(Math.round(value));
  return name === "q_value" && value < 0.01 ? (+value).toExponential(0) : (+value).toFixed(2);
}

class Table {
  limit;
  sorted = null;

  constructor(name) {
    Object.assign(this, { name, spec: data.sections[name], cells: tables[name] });
    this.element = document.getElementById(name);
    this.order = [...Object.values(this.cells)[0].keys()];
    this.columns = this.spec.columns.filter(([key]) => key === "pair" || key in this.cells);
    this.types = (this.spec.types ?? []).map(([species, type]) =>
      this.cells[type].map((own, row) => typeIndex.get(this.cells[species][row], own)),
    );
    this.genes = this.order.map((row) =>
      (this.spec.genes ?? []).flatMap((pair) => this.genesOf(row, pair)),
    );
    this.filter = this.element.querySelector("input");
    this.filter.addEventListener("input", () => this.show(this.choice));
    this.element
      .querySelector(".more")
      .addEventListener("click", () => this.draw(this.limit + MORE_ROWS));
    this.element
      .querySelector("thead")
      .append(html("tr", {}, ...this.columns.map((one) => this.heading(...one))));
    this.offerDownload();
  }

  offerDownload() {
    const [link, file] = [this.element.querySelector(".download"), `${this.name}.csv`];
    if (!(file in parts)) return link.append(" (beside this page)");
    link.addEventListener("click", (event) => {
      event.preventDefault();
      download(file, new Blob([parts[file]], { type: "text/csv" }));
    });
  }

  heading(key, title) {
    const cell = html("th", { scope: "col" }, html("button", {}, title));
    cell.addEventListener("click", () => {
      const isNumber = NUMBERS.test(key);
      const sign =
        this.sorted?.key === key ? -this.sorted.sign : isNumber && key !== "q_value" ? -1 : 1;
      const values = this.cells[key === "pair" ? "type_a" : key];
      const keys = isNumber
        ? values.map((one) => (one === "" ? sign * Infinity : +one))
        : ranks(values);
      this.order.sort((a, b) => sign * (keys[a] - keys[b]) || 0);
      this.sorted = { key, sign };
      for (const other of cell.parentNode.children) other.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      this.show(this.choice);
    });
    return cell;
  }

  genesOf(row, [species, symbols]) {
    const names = symbols.startsWith("symbols")
      ? this.cells[symbols][row].split(", ")
      : [this.cells[symbols][row]];
    return names
      .map((name) => geneIndex.get(this.cells[species][row], name))
      .filter((gene) => gene !== undefined);
  }

  /** Whether a row is about the choice, or null if this table has nothing to say of such a choice. */
  testFor(choice) {
    if (choice.program && this.name === "programs")
      return (row) => +this.cells.program[row] === choice.program;
    if (choice.genes.size && this.spec.genes) {
      return (row) => this.genes[row].some((gene) => choice.genes.has(gene));
    }
    const types = this.spec.whole && !choice.types.size ? choice.lit : choice.types;
    if (!types.size || !this.types.length) return null;
    const method = choice.kind === "match" ? "every" : "some";
    return (row) => this.types[method]((column) => types.has(column[row]));
  }

  show(choice) {
    const words = this.filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    this.choice = choice;
    this.concerns = this.testFor(choice);
    this.rows = this.concerns && !this.spec.whole ? this.order.filter(this.concerns) : this.order;
    if (words.length) {
      const columns = Object.entries(this.cells).filter(([key]) => !NUMBERS.test(key));
      this.texts ??= this.order.map((_, row) =>
        columns
          .map(([, own]) => own[row])
          .join(" ")
          .toLowerCase(),
      );
      this.rows = this.rows.filter((row) => words.every((word) => this.texts[row].includes(word)));
    }
    // In a long table that is not cut down to the choice, its rows come first.
    if (this.concerns && this.spec.whole && this.rows.length > WHOLE_ROWS) {
      this.rows = [
        ...this.rows.filter(this.concerns),
        ...this.rows.filter((row) => !this.concerns(row)),
      ];
    }
    this.draw(this.spec.whole ? WHOLE_ROWS : FIRST_ROWS);
  }

  draw(limit) {
    this.limit = limit;
    const shown = this.rows.slice(0, limit);
    const body = document.createDocumentFragment();
    for (const row of shown) body.append(this.row(row));
    this.element.querySelector("tbody").replaceChildren(body);
    this.element.querySelector(".more").hidden = shown.length === this.rows.length;
    const about = this.concerns && !this.spec.whole ? ` for ${this.choice.title}` : "";
    const held =
      this.order.length < this.spec.total
        ? `. The page holds ${count(this.order.length)} of all ${count(this.spec.total)}`
        : "";
    const status = `${count(shown.length)} of ${count(this.rows.length)} rows${about}${held}`;
    this.element.querySelector(".count").textContent = this.spec.whyEmpty || status;
  }

  row(row) {
    const cells = this.columns.map(([key, title]) => {
      const number = NUMBERS.test(key) ? { "data-number": "" } : {};
      return html("td", { class: key, "data-label": title, ...number }, ...this.content(row, key));
    });
    return html(
      "tr",
      this.spec.whole && this.concerns?.(row) ? { class: "current" } : {},
      ...cells,
    );
  }

  content(row, key) {
    if (key === "pair") return [matchLink(this.types.map((column) => data.types[column[row]]))];
    const value = this.cells[key][row];
    const ofType = [...(this.spec.types ?? []), ...(this.spec.links ?? [])].find(
      (pair) => pair[1] === key,
    );
    const type = ofType && typeIndex.get(this.cells[ofType[0]][row], value);
    if (type !== undefined) return [typeLink(type)];
    const ofGenes = this.spec.genes?.find((pair) => pair[1] === key);
    if (ofGenes) return joined(this.genesOf(row, ofGenes).map((gene) => geneLink(gene)));
    if (key === "program" || key === "family")
      return [html("a", { href: linkTo(key, value) }, value)];
    if (key === "q_value" && this.cells.at_floor?.[row] === "True")
      return [`≤ ${formatted(value, key)}`];
    return value === "" ? [] : [formatted(value, key)];
  }
}

function matchLink([a, b]) {
  const side = (type) => [dot(type.color), type.name, " ", html("small", {}, type.species)];
  return html(
    "a",
    { href: linkTo("match", a.species, a.name, b.species, b.name) },
    ...side(a),
    " ",
    ...side(b),
  );
}

function ranks(values) {
  const distinct = [...new Set(values)].sort(new Intl.Collator("en", { numeric: true }).compare);
  const rank = new Map(distinct.map((value, n) => [value, n]));
  return values.map((value) => rank.get(value));
}

const all = Object.keys(data.sections).map((name) => new Table(name));

/** Turn the tables that are too wide into cards. */
function fit() {
  const grids = all.map((table) => table.element.querySelector("table"));
  for (const grid of grids) grid.classList.remove("cards");
  const wide = grids.filter((grid) => grid.offsetWidth > grid.parentNode.clientWidth + 1);
  for (const grid of wide) grid.classList.add("cards");
}

export function showTables(choice) {
  for (const table of all) table.show(choice);
  fit();
}

addEventListener("resize", fit);
for (const event of ["input", "click"]) {
  document
    .getElementById("sections")
    .addEventListener(event, ({ target }) => target.closest("input, button") && fit());
}
addEventListener("beforeprint", () => {
  for (const table of all.filter((one) => one.spec.whole)) table.draw(Infinity);
});
