// The panel on a page: why it may be wrong, and its classes.
const PLACE_COLOUR = "#e5007d", POINTING_MS = 60;
let places = [], visited = -1, pointingTimer = 0;

function button(className, text, onclick, title = "") {
  return Object.assign(element("button", className, text), { onclick, title });
}

function showReasons() {
  const { reasons, risk, verdict, doubt, hints, width, height, dpi, method, id } = shown.page;
  [places, visited] = [[], -1];
  const items = reasons.map(({ flag, text, places: boxes }) => {
    const buttons = boxes.map((box, own) => {
      const number = places.length, link = button("", own ? `${own + 1}` : "Show me", () => visit(number), `Place ${own + 1} of ${boxes.length} (R)`);
      places.push({ box, link, text });
      return link;
    });
    return element("li", "", element("span", "flag", flag), " ", text, element("div", "places", ...buttons));
  });
  const unused = hints.saved && !hints.isApplied && `These layers were not made with ${hints.file} as it is now. To redo the page, choose Correct and save.`;
  one("#reasons").replaceChildren(...[doubt, hints.error, unused].filter(Boolean).map((text) => element("li", "alert", text)), ...items);
  one("#verdict").replaceChildren(verdict, riskBadge(risk));
  one("#risk").replaceChildren(riskBadge(risk));
  one("#facts").textContent = `${commas(width)} × ${commas(height)} pixels${dpi ? ` at ${dpi} dpi` : ""}, labelled by ${method}`;
  one("#iiif").href = `iiif/${id}/manifest.json`;
}

function visit(number) {
  if (!places.length) return;
  visited = number % places.length;
  const { box: [x, y, width, height] } = places[visited];
  places.forEach(({ link }, other) => (link.ariaPressed = other === visited));
  const zoom = Math.min(0.8 * camera.width / width, 0.8 * camera.height / height, Math.max(1, camera.whole.zoom));
  camera.glideTo({ x: x + width / 2, y: y + height / 2, zoom });
}

function drawPlaces() {
  places.forEach(({ box: [x, y, width, height] }, number) => {
    if (shown.isPeeking || (shown.mode === "scan" && number !== visited)) return;
    const path = new Path2D(), [left, top] = camera.toScreen([x, y]);
    path.roundRect(left - 3, top - 3, width * camera.zoom + 6, height * camera.zoom + 6, 4);
    context.globalAlpha = number === visited ? 1 : 0.6;
    strokeClearly(path, PLACE_COLOUR, number === visited ? 2.5 : 1);
  });
}

const classesInView = () => (shown.trial ?? shown.page).classes;
const colourOf = (entry) => (shown.isNatural ? entry.natural : entry.clear);

function showClasses() {
  const classes = classesInView(), labels = classes.map(({ label }) => label), focused = document.activeElement.id;
  one("#classes").replaceChildren(...classes.map((entry) => {
    const { label, name, share } = entry, others = labels.filter((other) => other !== label);
    const box = Object.assign(element("input", ""), { type: "checkbox", id: `class-${label}`, checked: !shown.hidden.has(label) });
    box.onchange = () => hide(labels.filter((other) => (other === label ? !box.checked : shown.hidden.has(other))));
    const isAlone = box.checked && others.every((other) => shown.hidden.has(other));
    const only = button("only", "only", () => hide(isAlone ? [] : others), `Show only ${name}, or all again`);
    return element("li", "", element("label", "", box, swatch(colourOf(entry)), element("span", "name", name)),
      element("span", "note", shown.trial ? "" : shareInWords(share)), Object.assign(only, { id: `only-${label}` }));
  }));
  document.getElementById(focused)?.focus();
  one("#all").hidden = !shown.hidden.size;
  one("#about").textContent = [...new Set(classes.map(({ about }) => about))].join(" ");
  redraw();
}

function hide(labels) {
  shown.hidden = new Set(labels);
  showClasses();
  rememberPlace();
}

// Says which pixel the pointer is over, and its class once the pointer rests.
function point(event) {
  const [x, y] = camera.toImage([event.offsetX, event.offsetY]).map(Math.floor), { page } = shown, line = one("#pointed");
  clearTimeout(pointingTimer);
  line.hidden = !page || x < 0 || y < 0 || x >= page.width || y >= page.height || event.type === "pointerleave";
  if (line.hidden) return;
  const where = element("span", "", `x ${x}, y ${y}`);
  line.replaceChildren(where);
  if (event.buttons || shown.trial) return;
  pointingTimer = setTimeout(async () => {
    const { label } = await askJson(`pages/${page.id}/layers/${x},${y}`).catch(() => ({}));
    const entry = page.classes.find((each) => each.label === label);
    if (entry && where.isConnected) line.append(swatch(colourOf(entry)), entry.name);
  }, POINTING_MS);
}

for (const type of ["pointermove", "pointerleave"]) canvas.addEventListener(type, point);
one("#all").onclick = () => hide([]);
one("#natural").onchange = (event) => {
  shown.isNatural = event.target.checked;
  if (shown.page) hide(shown.hidden);
};
