const AT_ONCE = 50;
const search = one("#search"), filter = one("#filter"), order = one("#order");
const pages = parsePages(new TextDecoder().decode(await unpacked(one("#pages").dataset.rows, "gzip")));
const orders = { name: pages, risk: riskiestFirst(pages).sort((a, b) => b.isFailed - a.isFailed) };
let matches = [], first = 0;

function drawn(page) {
  return element("tr", "",
    element("td", "name", page.name, ...flagsOf(page), " ", riskBadge(page.risk)),
    element("td", "name", page.outcome),
    element("td", "", inksOf(page)),
    element("td", "wide number", page.width ? `${page.width} × ${page.height}` : ""),
    element("td", "wide number", `${page.seconds.toFixed(1)} s`));
}

function showFrom(start) {
  first = start;
  const last = Math.min(first + AT_ONCE, matches.length);
  one("#pages tbody").replaceChildren(...matches.slice(first, last).map(drawn));
  one("#shown").textContent = last ? `${commas(first + 1)}–${commas(last)} of ${commas(matches.length)}` : "none";
  one("#previous").disabled = !first;
  one("#next").disabled = last === matches.length;
}

function narrow() {
  const flag = filter.value;
  matches = searched(orders[order.value].filter((page) => !flag || page.flags.includes(flag)), search.value);
  showFrom(0);
}

search.oninput = filter.onchange = order.onchange = narrow;
one("#previous").onclick = () => showFrom(first - AT_ONCE);
one("#next").onclick = () => showFrom(first + AT_ONCE);
for (const link of all("[data-filter]")) {
  link.onclick = () => {
    [search.value, filter.value] = ["", link.dataset.filter];
    narrow();
  };
}
narrow();

const thumbnails = all(".thumbnails figure:has(img)"), opened = one("#opened");

function openThumbnail(number) {
  const figure = thumbnails.at(number % thumbnails.length), box = opened.querySelector(".compare");
  const pictures = [...figure.querySelectorAll("img")];
  const [reasons, ...places] = figure.querySelector("template").content.cloneNode(true).children;
  box.replaceChildren(...pictures.map((img) => img.cloneNode()), one("#slider"), one(".divide"), ...places);
  opened.style.setProperty("--aspect", pictures[0].naturalWidth / pictures[0].naturalHeight);
  one("#opened-name").replaceChildren(figure.querySelector("button").textContent, " ", figure.querySelector(".risk")?.cloneNode(true) ?? "");
  one("#opened-reasons").replaceChildren(reasons);
  for (const button of all("[data-by]")) button.onclick = () => openThumbnail(number + Number(button.dataset.by));
  if (!opened.open) opened.showModal();
}

if (opened) {
  thumbnails.forEach((figure, number) => (figure.onclick = () => openThumbnail(number)));
  one("#close").onclick = () => opened.close();
  makeComparable(opened.querySelector(".compare"));
}
