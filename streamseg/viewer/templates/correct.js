// The correction tools. They edit the page's hints, in the form of their file.
const USUAL_SENSITIVITY = 0.5, SUGGESTED = ["paper", "pencil", "ruling"];
const SPACING = 7, REACH = 4, GRIP = 16; // on the screen: between points, of one, and of a corner
const MOST_RADIUS = 32, NEW_COLOUR = "#e5007d", OUTLINE_COLOUR = "#0b63ad";

const histories = new Map(); // for each page, its unsaved hints after each change
let sketch = null; // the hints while a pointer is down
let trials = Promise.resolve();

const chosen = (group) => one(`[name=${group}]:checked`).value;
const choose = (group, value) => (all(`[name=${group}]`).find((input) => input.value === value).checked = true);
const isCorrecting = () => chosen("tab") === "correct" && Boolean(shown.page?.hints.saved);
const changes = () => histories.get(shown.page.id) ?? [];
const hints = () => sketch ?? changes().at(-1) ?? shown.page.hints.saved;
// An outline counts from its third corner.
const usable = ({ page, ...rest }) => (page?.length >= 3 ? { ...rest, page } : rest);
const spelled = (value) => JSON.stringify(Object.entries(usable(value)).filter(([, part]) => part !== undefined && part.length !== 0).sort());
const isUnsaved = () => spelled(hints()) !== spelled(shown.page.hints.saved) || !shown.page.hints.isApplied;

function change(parts) {
  sketch = null;
  setChanges([...changes(), { ...hints(), ...parts }]);
}

function setChanges(list) {
  histories.set(shown.page.id, list);
  showCorrections();
}

function showCorrections() {
  const { page } = shown, isOpen = chosen("tab") === "correct", tool = chosen("tool");
  one("#judge").hidden = one("#about-page").hidden = isOpen;
  one("#correct").hidden = !isOpen;
  one("#saving").hidden = !isCorrecting();
  one("#teaching").hidden = tool !== "teach";
  one("#outlining").hidden = tool !== "outline";
  canvas.classList.toggle("drawing", isCorrecting() && tool !== "move");
  showRefusal(page?.hints.error);
  redraw();
  if (!page?.hints.saved) return;
  const { polarity, sensitivity = USUAL_SENSITIVITY } = hints();
  choose("polarity", ["positive", "negative"].includes(polarity) ? polarity : "");
  one("#sensitivity").value = sensitivity;
  one("#sensitivity").oninput();
  one("#undo").disabled = one("#revert").disabled = !changes().length;
  one("#save").disabled = !isUnsaved();
  showTaught();
  if (isOpen || changes().length || shown.trial) tryOut();
}

function showRefusal(words) {
  Object.assign(one("#hints-error"), { textContent: words ?? "", hidden: !words });
  if (words) one("#hints-error").scrollIntoView({ block: "nearest" });
}

function colourOfName(name) {
  const entry = classesInView().find((each) => each.name === name);
  return entry ? colourOf(entry) : NEW_COLOUR;
}

function showTaught() {
  const { samples = [], page: outline } = hints(), taught = [...new Set(samples.map((sample) => sample.class))];
  const inks = shown.page.classes.filter(({ kind }) => kind === "ink").map(({ name }) => name), field = one("#class-name");
  one("#names").replaceChildren(...[...new Set([...SUGGESTED, ...inks, ...taught])].map((name) => Object.assign(button("name", name, () => {
    field.value = name;
    showTaught();
  }), { ariaPressed: name === field.value.trim() })));
  const line = (colour, name, count, without) => element("li", "", swatch(colour), element("span", "name", name), element("span", "note", count),
    button("only", "remove", () => change(without), `Remove the hints for ${name}`));
  one("#taught").replaceChildren(...taught.map((name) => {
    const count = samples.filter((sample) => sample.class === name).reduce((sum, { points }) => sum + points.length, 0);
    return line(colourOfName(name), name, `${commas(count)} point${count > 1 ? "s" : ""}`, { samples: samples.filter((sample) => sample.class !== name) });
  }), ...(outline ? [line(OUTLINE_COLOUR, "the page's outline", `${outline.length} corner${outline.length > 1 ? "s" : ""}`, { page: undefined })] : []));
}

// One trial at a time, and only of the latest hints. Even the saved ones get the server ready.
function tryOut() {
  const { page } = shown, tried = hints(), key = spelled(tried), isLatest = () => shown.page === page && spelled(sketch ? tried : hints()) === key;
  if (page.tried === key) return;
  page.tried = key;
  document.body.dataset.trial = "waiting";
  const own = (trials = trials.then(async () => {
    try {
      let trial = {};
      while (isLatest() && !(trial = await askJson(`pages/${page.id}/trial`, usable(tried))).done) {
        announce(`Getting ready to preview… ${trial.share ? `${Math.round(100 * trial.share)}%` : ""}`);
      }
      if (isLatest()) shown.trial = isUnsaved() ? trial : null;
      if (isLatest()) Object.assign(one("#warnings"), { textContent: trial.warnings.join(" "), hidden: !trial.warnings.length });
    } catch (error) {
      if (isLatest() && error.isPassing) setTimeout(() => shown.page === page && tryOut(), RETRY_MS);
      if (isLatest()) shown.trial = page.tried = null;
      if (isLatest() && !error.isPassing) showRefusal(`No preview: ${error.message}`);
    }
    announce("");
    if (shown.page === page) [showClasses, showTaught].forEach((show) => show());
    if (own === trials) document.body.dataset.trial = "final";
  }));
}

// The server has had to give the preview's memory to another page, or to a large picture.
function tryAgain() {
  if (!shown.trial || document.body.dataset.trial === "waiting") return;
  shown.page.tried = null;
  tryOut();
}

function drawCorrections() {
  const { samples = [], page: outline = [] } = hints(), dots = (points, radius) => {
    const path = new Path2D();
    for (const [x, y] of points.map((place) => camera.toScreen(place))) {
      path.moveTo(x + radius, y);
      path.arc(x, y, radius, 0, 2 * Math.PI);
    }
    return path;
  };
  if (outline.length) {
    const path = new Path2D(`M${outline.map((place) => camera.toScreen(place)).join("L")}Z`);
    path.addPath(dots(outline, 5));
    strokeClearly(path, OUTLINE_COLOUR);
  }
  for (const { class: name, points } of samples) {
    strokeClearly(dots(points.map(([x, y]) => [x + 0.5, y + 0.5]), 3.5), name === "paper" ? "#555" : colourOfName(name), 1.5);
  }
}

const onScreen = (first, second) => Math.hypot(first[0] - second[0], first[1] - second[1]) * camera.zoom;

// A tool whose `parts` of the hints show as it moves, and are kept when it lets go.
function sketching(move, parts, start) {
  const before = hints(), tool = {
    move(place) {
      move(place);
      sketch = { ...before, ...parts() };
      redraw();
    },
    cancel() {
      sketch = null;
      redraw();
    },
    finish() {
      tool.cancel();
      if (Object.keys(parts()).length) change(parts());
    },
  };
  tool.move(start);
  return tool;
}

function teaching(start) {
  const name = one("#class-name").value.trim(), { samples = [] } = hints(), { width, height } = shown.page, points = [];
  if (!name) return announce("First pick or type a name for these marks", 2500);
  const radius = clamp(Math.round(REACH / camera.zoom), 1, MOST_RADIUS);
  const add = ([x, y]) => x >= 0 && y >= 0 && x < width && y < height && points.push([Math.floor(x), Math.floor(y)]);
  let last = start;
  add(start);
  return sketching((place) => {
    for (let gap; (gap = onScreen(last, place)) >= SPACING;) add((last = last.map((at, n) => at + ((place[n] - at) * SPACING) / gap)));
  }, () => (points.length ? { samples: [...samples, { class: name, points, radius }] } : {}), start);
}

function outlining(start) {
  const corners = [...hints().page ?? []], { width, height } = shown.page;
  let held = corners.findIndex((corner) => onScreen(corner, start) < GRIP);
  if (held < 0) { // A new corner goes into the side that it lengthens least.
    const detours = corners.map((corner, n) => onScreen(corner, start) + onScreen(start, corners.at(n - 1)) - onScreen(corner, corners.at(n - 1)));
    held = corners.length < 3 ? corners.length : detours.indexOf(Math.min(...detours));
    corners.splice(held, 0, start);
  }
  return sketching(([x, y]) => (corners[held] = [clamp(Math.round(x), 0, width), clamp(Math.round(y), 0, height)]), () => ({ page: corners }), start);
}

function toolFor(place) {
  return isCorrecting() && !shown.isPeeking ? { teach: teaching, outline: outlining }[chosen("tool")]?.(place) : null;
}

async function save() {
  if (!isCorrecting() || !isUnsaved()) return;
  const { id, hints: { digest, file } } = shown.page, dialog = one("#busy"), saved = usable(hints());
  let state, refusal;
  dialog.showModal();
  try {
    state = await askJson(`pages/${id}/hints`, { hints: saved, replaces: digest });
    for (; !state.done; state = await askJson("saving")) {
      dialog.querySelector("progress").value = state.share;
      dialog.querySelector("p").textContent = state.stage;
    }
    histories.delete(id);
    if (state.line) list.replace(state.line);
  } catch (error) {
    refusal = error.message;
  }
  await openPage(id, { keepsPlace: true });
  dialog.close();
  if (refusal) showRefusal(`The page was not redone: ${refusal}`);
  else announce(`Saved in ${file}. Every later run of this page uses it.`, 6000);
}

const undo = () => isCorrecting() && setChanges(changes().slice(0, -1));
for (const input of all("[name=tool]")) input.onchange = showCorrections;
for (const input of all("[name=polarity]")) input.onchange = () => isCorrecting() && change({ polarity: input.value || undefined });
one("#sensitivity").oninput = () => {
  const value = one("#sensitivity").valueAsNumber;
  one("#sensitivity-value").textContent = value === USUAL_SENSITIVITY ? "as usual" : value.toFixed(2);
};
one("#sensitivity").onchange = ({ target: { valueAsNumber: value } }) => isCorrecting() && change({ sensitivity: value === USUAL_SENSITIVITY ? undefined : value });
one("#class-name").oninput = () => isCorrecting() && showTaught();
one("#undo").onclick = undo;
one("#revert").onclick = () => setChanges([]);
one("#save").onclick = save;
one("#busy").oncancel = (event) => event.preventDefault();
addEventListener("beforeunload", (event) => [...histories.values()].some(({ length }) => length) && event.preventDefault());
