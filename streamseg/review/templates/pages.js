// The list of a folder's pages, for its report and for the viewer. `listing.py` writes the lines.
const byName = new Intl.Collator("en", { numeric: true }).compare;

// However a name was typed or stored: without case or accents, and with one kind of gap.
function folded(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[ _.,-]+/g, " ");
}

function parsePages(lines) {
  return lines.split("\n").filter(Boolean).map((line) => {
    const [name, outcome, flags, width, height, seconds, risk, classes, id] = JSON.parse(line);
    return { name, outcome, flags, width, height, seconds, risk, classes, id, isChecked: false, isFailed: flags[0] === "failed" };
  }).sort((a, b) => byName(a.name, b.name));
}

function riskiestFirst(pages) {
  return pages.toSorted((a, b) => b.risk - a.risk || Math.sign(b.flags.length) - Math.sign(a.flags.length));
}

// The pages that have the words in a row, or else those that have them all.
function searched(pages, query) {
  const phrase = folded(query).trim(), words = phrase.split(" ");
  if (!phrase) return pages;
  const textOf = (page) => (page.text ??= folded([page.name, page.outcome, ...page.flags, ...page.classes.map(([name]) => name)].join("\n")));
  const found = pages.filter((page) => textOf(page).includes(phrase));
  return found.length ? found : pages.filter((page) => words.every((word) => page.text.includes(word)));
}

function flagsOf({ flags, isFailed }) {
  return flags.flatMap((flag) => [" ", element("span", isFailed ? "flag bad" : flag === "{{ corrected }}" ? "flag good" : "flag", flag)]);
}

function inksOf({ classes }) {
  return element("span", "inks", ...classes.map(([name, colour, share]) =>
    element("span", "", swatch(colour), element("span", "name", name), shareInWords(share))));
}
