// The map of cells: drawn pixel by pixel, with zoom, hover and one panel a species.

import { address, choose, linkTo, setView } from "cellkin/choice";
import { coloring, pale } from "cellkin/colors";
import { arrays, data } from "cellkin/data";
import { download, shorten } from "cellkin/elements";

const figure = document.getElementById("map");
const canvas = figure.querySelector("canvas");
const [select, split, tip] = ["coloring", "split", "tip"].map((id) => document.getElementById(id));
const size = arrays.types.length;
const REACH = 12; // pixels, within which the pointer finds a cell

/** The cells' positions along one axis, from -0.5 to 0.5. */
function axis(number) {
  const values = Float32Array.from(arrays.types, (_, cell) => arrays.spots[2 * cell + number]);
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  return values.map((value) => (value - low) / (high - low || 1) - 0.5);
}

const [xs, ys] = [axis(0), axis(1)];
const drawnAt = new Float32Array(2 * size);
let view = { zoom: 1, x: 0, y: 0 };
let shown;

function panels() {
  const count = split.checked ? data.species.length : 1;
  const across = Math.ceil(Math.sqrt(count));
  return {
    across,
    width: Math.floor(canvas.width / across),
    height: Math.floor(canvas.height / Math.ceil(count / across)),
  };
}

function draw() {
  canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
  canvas.height = Math.max(1, Math.round(canvas.clientHeight * devicePixelRatio));
  const pen = canvas.getContext("2d");
  const image = pen.createImageData(canvas.width, canvas.height);
  const pixels = new Uint32Array(image.data.buffer).fill(0xffffffff);
  const { across, width, height } = panels();
  const radius =
    Math.min(4, Math.max(0.6, (0.2 * height * Math.sqrt(view.zoom)) / Math.sqrt(size))) *
    Math.sqrt(devicePixelRatio);
  const [reach, disc, apart] = [Math.floor(radius), [], split.checked];
  for (let dy = -reach; dy <= reach; dy++) {
    for (let dx = -reach; dx <= reach; dx++)
      if (Math.hypot(dx, dy) <= radius + 0.3) disc.push(dy * canvas.width + dx);
  }
  drawnAt.fill(-99);
  for (const inFront of [false, true]) {
    for (let cell = 0; cell < size; cell++) {
      if ((shown.colors[cell] !== pale && shown.values?.[cell] !== 0) !== inFront) continue;
      const x = Math.round((0.5 + 0.92 * view.zoom * (xs[cell] - view.x)) * width);
      const y = Math.round((0.5 - 0.92 * view.zoom * (ys[cell] - view.y)) * height);
      if (x < reach || y < reach || x >= width - reach || y >= height - reach) continue;
      const panel = apart ? arrays.species[cell] : 0;
      const [left, top] = [x + (panel % across) * width, y + Math.floor(panel / across) * height];
      [drawnAt[2 * cell], drawnAt[2 * cell + 1]] = [left, top];
      for (const offset of disc) pixels[top * canvas.width + left + offset] = shown.colors[cell];
    }
  }
  pen.putImageData(image, 0, 0);
  Object.assign(pen, { font: `bold ${12 * devicePixelRatio}px system-ui`, strokeStyle: "#cfd6de" });
  for (const [panel, { name }] of apart ? data.species.entries() : []) {
    const [left, top] = [(panel % across) * width, Math.floor(panel / across) * height];
    pen.strokeRect(left, top, width, height);
    pen.fillText(shorten(name), left + 5, top + 15 * devicePixelRatio, width - 10);
  }
}

export function showCells(choice) {
  select.value = address().get("color") ?? "type";
  split.checked = address().has("split");
  shown = coloring(select.value, choice);
  document.getElementById("legend").replaceChildren(...shown.legend);
  document.getElementById("colored").textContent = shown.about;
  draw();
}

/** Zoom by a factor, about a point that is given as a share of its panel from the middle. */
function zoom(factor, x = 0, y = 0) {
  const next = Math.min(200, Math.max(1, view.zoom * factor));
  const shift = (1 / view.zoom - 1 / next) / 0.92;
  view =
    next === 1
      ? { zoom: 1, x: 0, y: 0 }
      : { zoom: next, x: view.x + x * shift, y: view.y - y * shift };
  draw();
}

function move(x, y) {
  view = { ...view, x: view.x + x / view.zoom, y: view.y - y / view.zoom };
  draw();
}

function cellAt(event) {
  const [x, y] = [event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio];
  let [best, nearest] = [-1, (REACH * devicePixelRatio) ** 2];
  for (let cell = 0; cell < size; cell++) {
    const distance = (drawnAt[2 * cell] - x) ** 2 + (drawnAt[2 * cell + 1] - y) ** 2;
    if (distance < nearest) [best, nearest] = [cell, distance];
  }
  return best;
}

function hover(event) {
  const cell = cellAt(event);
  tip.hidden = cell < 0;
  if (cell < 0) return;
  const name = data.types[arrays.types[cell]]?.name ?? "no label";
  const value = shown.values?.[cell] >= 0 ? `: ${shown.values[cell].toFixed(2)}` : "";
  tip.textContent = `${name} (${data.species[arrays.species[cell]].name})${value}`;
  tip.style.left = `${Math.min(event.offsetX + 12, canvas.clientWidth - tip.offsetWidth)}px`;
  tip.style.top = `${canvas.offsetTop + event.offsetY + 14}px`;
}

/** The map as it is shown, with its legend on the right. */
function save() {
  const [line, copy] = [14 * devicePixelRatio, document.createElement("canvas")];
  const perColumn = Math.floor(canvas.height / line) - 1;
  Object.assign(copy, {
    width: canvas.width + 16 * line * Math.ceil(shown.keys.length / perColumn),
    height: canvas.height,
  });
  const pen = Object.assign(copy.getContext("2d"), {
    fillStyle: "white",
    font: `${0.8 * line}px system-ui`,
  });
  pen.fillRect(0, 0, copy.width, copy.height);
  pen.drawImage(canvas, 0, 0);
  for (const [n, [label, color]] of shown.keys.entries()) {
    const [x, y] = [
      canvas.width + line * (0.5 + 16 * Math.floor(n / perColumn)),
      line * (1 + (n % perColumn)),
    ];
    pen.fillStyle = color;
    pen.fillRect(x, y - 0.65 * line, 0.7 * line, 0.7 * line);
    pen.fillStyle = "black";
    pen.fillText(label, x + line, y, 14 * line);
  }
  copy.toBlob((blob) => download("cells.png", blob));
}

let dragged = 0;
const KEYS = {
  "+": () => zoom(1.5),
  "=": () => zoom(1.5),
  "-": () => zoom(1 / 1.5),
  ArrowLeft: () => move(-0.1, 0),
  ArrowRight: () => move(0.1, 0),
  ArrowUp: () => move(0, -0.1),
  ArrowDown: () => move(0, 0.1),
};
const ON_CANVAS = {
  pointerdown: () => {
    dragged = 0;
  },
  pointermove(event) {
    if (!event.buttons) return hover(event);
    const { width, height } = panels();
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    move(
      (-event.movementX * devicePixelRatio) / width,
      (-event.movementY * devicePixelRatio) / height,
    );
  },
  pointerleave: () => {
    tip.hidden = true;
  },
  click(event) {
    const type = data.types[arrays.types[cellAt(event)]];
    if (type && dragged < 4) choose(linkTo("type", type.species, type.name));
  },
  wheel(event) {
    if (view.zoom === 1 && event.deltaY > 0) return; // the reader is scrolling the page
    const { width, height } = panels();
    event.preventDefault();
    const [x, y] = [event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio];
    zoom(Math.exp(-event.deltaY / 400), (x % width) / width - 0.5, (y % height) / height - 0.5);
  },
  keydown(event) {
    if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    KEYS[event.key]();
  },
};
for (const [name, listener] of Object.entries(ON_CANVAS))
  canvas.addEventListener(name, listener, { passive: false });
for (const [id, factor] of Object.entries({
  "zoom-in": 1.5,
  "zoom-out": 1 / 1.5,
  "zoom-reset": 0,
})) {
  document.getElementById(id).addEventListener("click", () => zoom(factor));
}
select.addEventListener("change", () => setView("color", select.value));
split.addEventListener("change", () => setView("split", split.checked && "1"));
figure.querySelector(".save").addEventListener("click", save);
addEventListener("resize", () => shown && draw());
