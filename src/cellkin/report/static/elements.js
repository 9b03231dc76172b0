// Making elements. Users' text only ever becomes a text node or an attribute's value.

import { linkTo } from "cellkin/choice";
import { data, speciesOf } from "cellkin/data";

const SVG = "http://www.w3.org/2000/svg";

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS(SVG, tag), attributes, children);
export const dot = (color) => html("span", { class: "dot", style: `background: ${color}` });
export const count = (number) => number.toLocaleString("en");
export const shorten = (text) =>
  text.length > 30 ? `${text.slice(0, 19)}…${text.slice(-10)}` : text;
export const joined = (nodes) => nodes.flatMap((node, n) => (n ? [", ", node] : [node]));

export function typeLink(number, withSpecies = true) {
  const { species, name, color } = data.types[number];
  const whose = withSpecies ? [" ", html("small", {}, species)] : [];
  return html("a", { href: linkTo("type", species, name) }, dot(color), name, ...whose);
}

export function geneLink(gene, withSpecies = false) {
  const whose = withSpecies ? [" ", html("small", {}, speciesOf(gene))] : [];
  return html(
    "a",
    { href: linkTo("gene", speciesOf(gene), data.symbols[gene]) },
    data.symbols[gene],
    ...whose,
  );
}

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function downloadSvg(name, picture) {
  download(
    name,
    new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" }),
  );
}

export function picture(width, height, ...children) {
  const attributes = {
    width,
    height,
    style: `--width: ${width}px`,
    viewBox: `0 0 ${width} ${height}`,
    "font-family": "sans-serif",
    "font-size": 11,
  };
  return svg("svg", attributes, ...children);
}

/** The pixels that the longest of these labels takes. */
export function roomFor(labels) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = "bold 11px system-ui";
  return 8 + Math.max(0, ...labels.map((label) => pen.measureText(label).width));
}
