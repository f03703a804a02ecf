// For the reports and the viewer.
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const commas = (number) => number.toLocaleString("en");
const HIGH_RISK = {{ worth_a_look }}, SOME_RISK = {{ notable }};

// Strings become text nodes, so names are never read as markup.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function swatch(colour) {
  const made = element("i", "swatch");
  made.style.background = colour;
  return made;
}

function shareInWords(share) {
  if (share > 0 && share < 0.0001) return "<0.01%";
  return `${Number((100 * share).toPrecision(share < 0.001 ? 1 : 2))}%`;
}

function zoomInWords(zoom) {
  return `${zoom < 0.1 ? Number((100 * zoom).toPrecision(2)) : Math.round(100 * zoom)}%`;
}

function riskBadge(risk) {
  if (risk === null) return "";
  const badge = element("span", `risk ${risk >= HIGH_RISK ? "bad" : risk >= SOME_RISK ? "odd" : ""}`, `risk ${risk.toFixed(2)}`);
  return Object.assign(badge, { title: "How likely it is that this page needs a person, from 0 to 1" });
}
