// Shows the reader's choice in every view.

import { showCells } from "cellkin/cells";
import { choose, currentChoice, linkTo } from "cellkin/choice";
import { showDetails } from "cellkin/details";
import { html } from "cellkin/elements";
import { showHeatmap } from "cellkin/heatmap";
import { showTables } from "cellkin/tables";
import "cellkin/search";

function show() {
  const choice = currentChoice();
  const chosen = choice.kind
    ? [
        "Showing ",
        html("b", {}, choice.title),
        ". ",
        html("a", { href: linkTo() }, "Show everything"),
      ]
    : ["Choose any type, match, family, gene or program to see it in every view."];
  document.getElementById("chosen").replaceChildren(...chosen);
  for (const view of [showCells, showHeatmap, showDetails, showTables]) view(choice);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const [href, region] = [link.getAttribute("href"), link.closest("section, figure, #bar")];
  const top = link.getBoundingClientRect().top;
  choose(href);
  // The views are drawn anew, and the reader must not lose their place, or the keyboard's.
  const again = link.isConnected
    ? link
    : [...(region?.querySelectorAll("a") ?? [])].find((one) => one.getAttribute("href") === href);
  again?.focus({ preventScroll: true });
  if (again?.closest("#sections")) scrollBy(0, again.getBoundingClientRect().top - top);
});

addEventListener("hashchange", show);
show();
document.body.dataset.ready = "true";
