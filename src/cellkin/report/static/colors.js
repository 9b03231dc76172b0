// The colour of each drawn cell, with the legend and the sentence that explain it.

import { arrays, data, meansOf, typesOf } from "cellkin/data";
import { count, dot, html, typeLink } from "cellkin/elements";

const VIRIDIS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];
const PALE = "#e2e5e9";
const IN_LEGEND = 60; // types, of all species together
const FULL = 200; // the byte that stands for 1

const channels = (hex) =>
  [1, 3, 5].map((start) => Number.parseInt(hex.slice(start, start + 2), 16));
/** A colour as the four bytes of a canvas's pixel. */
const pixel = (rgb) => new Uint32Array(Uint8Array.of(...rgb, 255).buffer)[0];
export const pale = pixel(channels(PALE));

const ramp = Uint32Array.from({ length: 256 }, (_, step) => {
  const place = (step / 256) * (VIRIDIS.length - 1);
  const [low, high] = [0, 1].map((next) => channels(VIRIDIS[Math.floor(place) + next]));
  return pixel(low.map((value, n) => value + (high[n] - value) * (place % 1)));
});

/** Each cell's place among the drawn cells of its species, and how many those are. */
const sizes = data.species.map(() => 0);
const places = arrays.species.map((species) => sizes[species]++);

function scaled(values, top, about) {
  const bar = html("span", {
    class: "scale",
    style: `background: linear-gradient(to right, ${VIRIDIS})`,
  });
  const ends = [html("span", {}, "0"), bar, html("span", {}, top.toFixed(1))];
  const colors = Uint32Array.from(values, (value) =>
    value >= 0 ? ramp[Math.min(255, Math.round((255 * value) / top))] : pale,
  );
  const keys = [0, 2, 4].map((n) => [((n * top) / 4).toFixed(1), VIRIDIS[n]]);
  return { colors, values, about, keys, legend: [html("div", {}, ...ends)] };
}

function byLabel(codes, labels, choice) {
  const colors = labels.map((label) => pixel(channels(label.color)));
  const isLit = (cell) => !choice.lit.size || choice.lit.has(arrays.types[cell]);
  return Uint32Array.from(codes, (code, cell) => (code >= 0 && isLit(cell) ? colors[code] : pale));
}

const ofOne = (bytes) => Float32Array.from(bytes, (value) => value / FULL);

const COLORINGS = {
  type(choice) {
    const keys = [];
    const legend = typesOf.map((types, species) => {
      const merit = (type) => data.types[type].cells + 1e9 * choice.lit.has(type);
      const named = [...types].sort((a, b) => data.types[b].cells - data.types[a].cells);
      const kept = new Set(
        [...types]
          .sort((a, b) => merit(b) - merit(a))
          .slice(0, Math.max(3, IN_LEGEND / typesOf.length)),
      );
      const links = named
        .filter((type) => kept.has(type))
        .map((type) => {
          keys.push([
            `${data.types[type].name} (${data.types[type].species})`,
            data.types[type].color,
          ]);
          const link = typeLink(type, false);
          link.classList.toggle("current", choice.lit.has(type));
          return link;
        });
      const rest =
        types.length > kept.size
          ? [html("small", {}, `and ${count(types.length - kept.size)} smaller`)]
          : [];
      return html("div", {}, html("b", {}, data.species[species].name), ...links, ...rest);
    });
    return {
      colors: byLabel(arrays.types, data.types, choice),
      legend,
      keys,
      about: "Types that are each other's best match share a colour.",
    };
  },
  species(choice) {
    const legend = [
      html("div", {}, ...data.species.map((one) => html("span", {}, dot(one.color), one.name))),
    ];
    const keys = data.species.map((one) => [one.name, one.color]);
    return {
      colors: byLabel(arrays.species, data.species, choice),
      legend,
      keys,
      about: "The colours are species.",
    };
  },
  confidence: () =>
    scaled(
      ofOne(arrays.confidence),
      1,
      "The colour is the probability that a cell's label in the other species is right.",
    ),
  alignment: () =>
    scaled(
      ofOne(arrays.alignment),
      1,
      "The colour is how firmly a cell is linked to the other species.",
    ),
  program(choice) {
    const { program } = choice;
    if (!program)
      return { ...COLORINGS.type(choice), about: "Choose a program in its table to colour by it." };
    const size = arrays.types.length;
    return scaled(
      ofOne(arrays.programs.subarray((program - 1) * size, program * size)),
      1,
      `The colour is the activity of program ${program}.`,
    );
  },
  gene(choice) {
    if (!choice.closest)
      return { ...COLORINGS.type(choice), about: "Search for a gene to colour by it." };
    const means = choice.closest.map((gene) => (gene === undefined ? null : meansOf(gene)));
    const rows = choice.closest.map((gene) => arrays.cellRows[gene] ?? -1);
    const levels = rows.map((row, species) =>
      arrays[`levels${species}`].subarray(row * sizes[species]),
    );
    const values = Float32Array.from(arrays.species, (species, cell) =>
      rows[species] >= 0
        ? levels[species][places[cell]] / data.steps
        : (means[species]?.get(arrays.types[cell]) ?? -1),
    );
    const names = choice.closest.flatMap((gene, species) => {
      const how =
        rows[species] >= 0
          ? ""
          : means[species]
            ? ", shown as the mean of each type"
            : ", not detected or not in this page";
      return gene === undefined
        ? []
        : [`${data.symbols[gene]} (${data.species[species].name}${how})`];
    });
    const top = values.reduce((most, value) => Math.max(most, value), 0.1);
    return scaled(values, top, `The colour is the log2 expression of ${names.join(" and ")}.`);
  },
};

export function coloring(name, choice) {
  return COLORINGS[Object.hasOwn(COLORINGS, name) ? name : "type"](choice);
}
