// Finding a type or gene by any part of its name, in any letter case.

import { data } from "cellkin/data";
import { count, geneLink, html, typeLink } from "cellkin/elements";

const SHOWN = 10;
const [input, list] = ["search", "found"].map((id) => document.getElementById(id));
const names = [...data.types.map((type) => type.name), ...data.symbols].map((name) =>
  name.toLowerCase(),
);
const ids = data.ids.map((id) => id.toLowerCase());
const nTypes = data.types.length;

function find(text) {
  const [whole, start, within] = [[], [], []];
  for (const [number, name] of names.entries()) {
    const id = ids[number - nTypes];
    if (name === text || id === text) whole.push(number);
    else if (name.startsWith(text)) start.push(number);
    else if (name.includes(text) || id?.includes(text)) within.push(number);
  }
  return [...whole, ...start, ...within];
}

input.addEventListener("input", () => {
  const text = input.value.trim().toLowerCase();
  const found = text ? find(text) : [];
  const links = found
    .slice(0, SHOWN)
    .map((n) => (n < nTypes ? typeLink(n) : geneLink(n - nTypes, true)));
  if (found.length > SHOWN) links.push(html("small", {}, `${SHOWN} of ${count(found.length)}`));
  if (text && !found.length) links.push(html("small", {}, "No type or gene has that in its name."));
  list.replaceChildren(...links.map((link) => html("li", {}, link)));
});

input.parentNode.addEventListener("keydown", (event) => {
  const stops = [input, ...list.querySelectorAll("a")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Enter" && event.target === input) stops[1]?.click();
  if (event.key === "Escape") list.replaceChildren();
  if (!step) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
});

list.addEventListener("click", () => {
  input.focus();
  queueMicrotask(() => list.replaceChildren());
});
