// Builds elements and spells numbers. Text only ever enters the document as text nodes.
"use strict";

const COLOURS = ["blue", "amber", "green", "violet", "red", "grey"];

const byId = (id) => document.getElementById(id);

/** `tag` may carry classes, as in "p.quiet". Children that are null or false are left out. */
function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  made.classList.add(...classes);
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

/** A column is its heading, or its heading and a class: "Pods|number". */
function table(columns, rows, whenEmpty) {
  if (!rows.length) return element("p.empty", whenEmpty);
  const parts = columns.map((column) => column.match(/^(.*?)(?:\|(number|short|name))?$/s));
  const cell = (tag, content, at) => element(parts[at][2] ? `${tag}.${parts[at][2]}` : tag, content);
  return element(
    "table",
    element("thead", element("tr", parts.map((part, at) => cell("th", part[1], at)))),
    element("tbody", rows.map((row) => element("tr", row.map((content, at) => cell("td", content, at))))),
  );
}

/** Each entry is a name, a value and perhaps a colour. */
function figures(entries) {
  const figure = ([name, value, colour]) =>
    element("div", element("dt", name), element(colour ? `dd.${colour}` : "dd", value));
  return element("dl.figures", entries.map(figure));
}

/** `share` and `mark` run from 0 to 1. */
function bar(share, colour = "blue", mark = null) {
  const filled = element("span");
  filled.style.width = `${100 * Math.min(1, share || 0)}%`;
  const tick = mark !== null && element("span.mark");
  if (tick) tick.style.left = `${100 * mark}%`;
  return element(`span.bar.${colour}`, filled, tick);
}

const number = (value, digits = 1) => value.toLocaleString("en", { maximumFractionDigits: digits });
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${number(100 * share, 0)}%`;

function duration(seconds) {
  if (!seconds) return "0 s";
  if (seconds < 1) return `${number(1000 * seconds)} ms`;
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const [size, unit] = units.find(([size]) => seconds >= size);
  return `${number(seconds / size)} ${unit}`;
}

function amount(resource, value) {
  if (!/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource) || value < 1024) return number(value, 3);
  const power = Math.min(5, Math.floor(Math.log2(value) / 10));
  return `${number(value / 1024 ** power)}${"KMGTP"[power - 1]}i`;
}
