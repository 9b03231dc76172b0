// The scores of two species' types, as a picture whose names and squares can be chosen.

import { linkTo } from "cellkin/choice";
import { data, typeIndex } from "cellkin/data";
import { count, downloadSvg, html, picture, roomFor, shorten, svg } from "cellkin/elements";

const figure = document.getElementById("heatmap");
const select = figure.querySelector("select");
let marks = []; // each link, with the types that it stands for
let lit = new Set();

function draw() {
  const { species, names, cells, total } = data.heatmaps[select.selectedIndex];
  const step = Math.max(
    13,
    Math.min(24, Math.floor(320 / Math.max(names[0].length, names[1].length))),
  );
  const [left, top] = names.map((own) => 16 + roomFor(own.map(shorten)));
  const [height, width] = names.map((own) => own.length * step);
  marks = [];
  const link = (types, attributes, ...children) => {
    marks.push([svg("a", attributes, ...children), types.map((type) => typeIndex.get(...type))]);
    return marks.at(-1)[0];
  };
  const labels = names.flatMap((own, side) =>
    own.map((name, n) => {
      const along = (n + 0.5) * step + 4;
      const place = side
        ? { transform: `translate(${left + along} ${top - 4}) rotate(-90)` }
        : { x: left - 4, y: top + along, "text-anchor": "end" };
      const type = [species[side], name];
      return link(
        [type],
        { href: linkTo("type", ...type) },
        svg("title", {}, name),
        svg("text", place, shorten(name)),
      );
    }),
  );
  const squares = cells.map(([row, column, score, isMatch]) => {
    const types = [
      [species[0], names[0][row]],
      [species[1], names[1][column]],
    ];
    const [x, y] = [left + column * step, top + row * step];
    const shapes = [
      svg(
        "title",
        {},
        `${types[0][1]} and ${types[1][1]}: score ${score}${isMatch ? ", a match" : ", not a match"}`,
      ),
      svg("rect", { x, y, width: step, height: step, fill: "#08519c", "fill-opacity": score }),
      ...(isMatch
        ? [
            svg("circle", {
              cx: x + step / 2,
              cy: y + step / 2,
              r: 3,
              fill: "white",
              stroke: "black",
            }),
          ]
        : []),
    ];
    return link(
      types,
      { href: linkTo("match", ...types.flat()), ...(isMatch ? {} : { tabindex: -1 }) },
      ...shapes,
    );
  });
  const title = { "font-weight": "bold", "text-anchor": "middle" };
  const key = [0.2, 0.6, 1].flatMap((score, n) => [
    svg("rect", {
      x: left + width + 10,
      y: top + 16 * n,
      width: 12,
      height: 12,
      fill: "#08519c",
      "fill-opacity": score,
    }),
    svg("text", { x: left + width + 26, y: top + 16 * n + 10 }, score.toFixed(1)),
  ]);
  figure
    .querySelector(".picture")
    .replaceChildren(
      picture(
        left + width + 50,
        top + Math.max(height, 48) + 2,
        svg("rect", { x: left, y: top, width, height, fill: "none", stroke: "#cfd6de" }),
        svg(
          "text",
          { ...title, transform: `translate(11 ${top + height / 2}) rotate(-90)` },
          shorten(species[0]),
        ),
        svg("text", { ...title, x: left + width / 2, y: 11 }, shorten(species[1])),
        ...labels,
        ...squares,
        ...key,
      ),
    );
  const absent = total - names[0].length - names[1].length;
  figure.querySelector(".count").textContent = absent
    ? `${count(absent)} smaller or less well matched types are only in the tables.`
    : "";
}

function mark() {
  for (const [link, types] of marks)
    link.classList.toggle(
      "current",
      types.every((type) => lit.has(type)),
    );
}

export function showHeatmap(choice) {
  lit = choice.lit;
  const species = new Set([...lit].map((type) => data.types[type].species));
  const fits = data.heatmaps.map((one) => one.species.filter((name) => species.has(name)).length);
  if (Math.max(...fits) > fits[select.selectedIndex]) {
    select.selectedIndex = fits.indexOf(Math.max(...fits));
    draw();
  }
  mark();
}

select.append(...data.heatmaps.map((one) => html("option", {}, one.species.join(" and "))));
select.parentNode.hidden = data.heatmaps.length < 2;
select.addEventListener("change", () => {
  draw();
  mark();
});
figure
  .querySelector(".save")
  .addEventListener("click", () => downloadSvg("heatmap.svg", figure.querySelector("svg")));
draw();
