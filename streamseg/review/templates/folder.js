const AT_ONCE = 50;
const search = one("#search"), filter = one("#filter");
const lines = new TextDecoder().decode(await unpacked(one("#pages").dataset.rows, "gzip"));
const rows = lines.split("\n").filter(Boolean).map((line) => {
  const [name, outcome, flags, width, height, seconds, bar] = JSON.parse(line);
  const urgency = flags.includes("failed") ? 2 : Math.min(flags.length, 1);
  return { name, outcome, flags, width, height, seconds, bar, urgency };
}).sort((a, b) => b.urgency - a.urgency);
let matches = rows, first = 0;

// Strings become text nodes, so names are never read as markup.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function drawn({ name, outcome, flags, width, height, seconds, bar, urgency }) {
  const badges = flags.flatMap((flag) => [" ", element("span", urgency > 1 ? "flag bad" : "flag", flag)]);
  const parts = bar.map(([background, flex]) => {
    const part = element("i", "");
    Object.assign(part.style, { background, flex });
    return part;
  });
  return element("tr", "",
    element("td", "name", name, ...badges),
    element("td", "name", outcome),
    element("td", "wide", parts.length ? element("span", "bar", ...parts) : ""),
    element("td", "wide number", width ? `${width} × ${height}` : ""),
    element("td", "wide number", `${seconds.toFixed(1)} s`));
}

function showFrom(start) {
  first = start;
  const last = Math.min(first + AT_ONCE, matches.length), counted = (n) => n.toLocaleString("en");
  one("#pages tbody").replaceChildren(...matches.slice(first, last).map(drawn));
  one("#shown").textContent = last ? `${counted(first + 1)}–${counted(last)} of ${counted(matches.length)}` : "none";
  one("#previous").disabled = !first;
  one("#next").disabled = last === matches.length;
}

function narrow() {
  const words = search.value.toLowerCase(), flag = filter.value;
  matches = rows.filter((row) => (!flag || row.flags.includes(flag))
    && (!words || `${row.name}\n${row.outcome}`.toLowerCase().includes(words)));
  showFrom(0);
}

search.oninput = filter.onchange = narrow;
one("#previous").onclick = () => showFrom(first - AT_ONCE);
one("#next").onclick = () => showFrom(first + AT_ONCE);
for (const link of all("[data-filter]")) {
  link.onclick = () => {
    [search.value, filter.value] = ["", link.dataset.filter];
    narrow();
  };
}
narrow();
