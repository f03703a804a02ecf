// Opens pages, keeps the place in the address, and takes the keys.
const PAN = 0.2, REMEMBER_MS = 200, AHEAD_MS = 500;
const DISCARDED = "All that was not kept, with more contrast. Any writing here is lost.";
const onlyPage = document.body.dataset.only, jobName = one("#name").textContent;
let list = null, opening = null, rememberTimer = 0;

function rememberPlace() {
  clearTimeout(rememberTimer);
  rememberTimer = setTimeout(() => {
    if (!shown.page) return;
    const { x, y, zoom, isFitted } = camera, digits = zoom > 2 ? 1 : 0;
    const parts = {
      page: !onlyPage && shown.page.id,
      ...(isFitted ? {} : { x: x.toFixed(digits), y: y.toFixed(digits), zoom: Number(zoom.toPrecision(4)) }),
      show: shown.mode !== "compare" && shown.mode,
      hide: [...shown.hidden].join(),
      colours: shown.isNatural && "own",
    };
    history.replaceState(null, "", `#${Object.entries(parts).filter(([, value]) => value).map((pair) => pair.join("=")).join("&")}`);
  }, REMEMBER_MS);
}

async function goToAddress() {
  const parts = Object.fromEntries(new URLSearchParams(location.hash.slice(1))), id = onlyPage || parts.page || list.first?.id;
  if (!id) return showProblem(new Error("This job has no pages yet."));
  if (id !== shown.page?.id) await openPage(id, { isFromAddress: true });
  if (id !== shown.page?.id) return;
  const [x, y, zoom] = [parts.x, parts.y, parts.zoom ?? 1].map(Number);
  if ([x, y, zoom].every(Number.isFinite)) camera.moveTo({ x, y, zoom });
  else camera.fit();
  one("#natural").checked = shown.isNatural = parts.colours === "own";
  hide(parts.hide?.match(/\d+/g)?.map(Number));
  setMode(parts.show ?? "compare");
}

async function openPage(id, { keepsPlace, isFromAddress } = {}) {
  const own = (opening = askJson(`pages/${encodeURIComponent(id)}`)), before = shown.page;
  const hiddenNames = before ? classesInView().filter(({ label }) => shown.hidden.has(label)).map(({ name }) => name) : [];
  shown.page = shown.trial = null;
  list?.select(id);
  if (!keepsPlace && !isFromAddress) history.pushState(null, "", `#page=${id}`);
  one("#name").textContent = list?.current?.name ?? jobName;
  document.body.dataset.state = "waiting";
  let page = null, failure;
  try {
    page = { ...await own, id };
  } catch (error) {
    failure = error;
  }
  if (own !== opening) return;
  shown.page = page;
  one("#panel").style.visibility = page ? "" : "hidden";
  one("#status").hidden = one("#warnings").hidden = true;
  one("#risk").replaceChildren();
  showProblem(failure);
  redraw();
  if (!page) return;
  document.title = `${(one("#name").textContent = page.name)} · streamseg`;
  for (const input of all("[value=discarded], [name=tab][value=correct]")) input.parentNode.hidden = !page.hints;
  if (!page.hints || !keepsPlace) choose("tab", "judge");
  camera.image = page;
  if (!keepsPlace) camera.fit();
  showReasons();
  hide(page.classes.filter(({ name }) => hiddenNames.includes(name)).map(({ label }) => label));
  setMode(shown.mode);
  showCorrections();
  getAhead(page);
}

// Once the page in view is whole, the server starts on the next.
function getAhead(page) {
  const next = list?.following;
  if (shown.page !== page || !next || next.isFailed || isCorrecting() || changes().length) return;
  if (document.body.dataset.state === "final") ask(`pages/${next.id}?ahead=1`).catch(() => {});
  else setTimeout(getAhead, AHEAD_MS, page);
}

const modes = () => all("#modes label:not([hidden]) input").map(({ value }) => value);

function setMode(mode) {
  shown.mode = modes().includes(mode) ? mode : "compare";
  choose("mode", shown.mode);
  if (shown.mode === "discarded") announce(DISCARDED, 4000);
  else if (notice === DISCARDED) announce("");
  redraw();
  rememberPlace();
}

// An overlay shows both the marks to draw on, and what becomes of them.
function setTab(tab) {
  if (!shown.page?.hints) return;
  choose("tab", tab);
  document.body.classList.remove("folded");
  one("#sections").scrollTop = 0;
  if (tab === "correct" && shown.mode !== "layers") setMode("overlay");
  if (tab === "judge" && shown.mode === "overlay") setMode("compare");
  showCorrections();
}

function peek(isPeeking) {
  shown.isPeeking = isPeeking;
  redraw();
}

const zoomBy = (factor) => camera.glideTo(camera.zoomed(factor));
const KEYS = {
  arrowleft: () => camera.panBy(PAN * camera.width, 0),
  arrowright: () => camera.panBy(-PAN * camera.width, 0),
  arrowup: () => camera.panBy(0, PAN * camera.height),
  arrowdown: () => camera.panBy(0, -PAN * camera.height),
  "+": () => zoomBy(2),
  "=": () => zoomBy(2),
  "-": () => zoomBy(1 / 2),
  0: () => camera.fit(),
  1: () => zoomBy(1 / camera.zoom),
  " ": () => peek(true),
  v: () => setMode(modes()[modes().indexOf(shown.mode) + 1]),
  d: () => setMode(shown.mode === "discarded" ? "compare" : "discarded"),
  r: () => visit(visited + 1),
  e: () => setTab(chosen("tab") === "judge" ? "correct" : "judge"),
  n: () => list?.step(1),
  p: () => list?.step(-1),
  pagedown: () => list?.step(1),
  pageup: () => list?.step(-1),
  x: async () => await list?.check(true) && list.step(1),
  l: () => list?.toggle(),
  "/": () => [list?.toggle(true), one("#search")?.select()],
  "?": () => one("#keys").showModal(),
  "ctrl z": undo,
  "ctrl s": save,
};

addEventListener("keydown", (event) => {
  const key = (event.ctrlKey || event.metaKey ? "ctrl " : "") + event.key.toLowerCase(), { target } = event;
  const isTyping = target.matches("[type=text], [type=search], select");
  if (isTyping && key === "escape") canvas.focus();
  const isTheControls = key === " " ? target.matches("button, input") : key.startsWith("arrow") && target.matches("[type=radio], [type=range]");
  if (!KEYS[key] || event.altKey || one("dialog[open]") || isTheControls || (isTyping && key !== "ctrl s")) return;
  event.preventDefault();
  KEYS[key]();
});
addEventListener("keyup", ({ key }) => key === " " && peek(false));
addEventListener("blur", () => peek(false));
// After a click on a control, the keys go back to the picture.
addEventListener("click", ({ target, detail }) => {
  if (detail && target.closest("button, [type=radio], [type=checkbox], label:has([type=checkbox])") && !one("dialog[open]")) setTimeout(() => canvas.focus());
});
addEventListener("hashchange", goToAddress);

for (const input of all("[name=mode]")) input.onchange = () => setMode(input.value);
for (const input of all("[name=tab]")) input.onclick = () => setTab(input.value);
for (const [id, key] of Object.entries({ "zoom-in": "+", "zoom-out": "-", zoom: "1", fit: "0", help: "?" })) one(`#${id}`).onclick = KEYS[key];
one("#close-keys").onclick = () => one("#keys").close();
one("#fold").onclick = () => document.body.classList.toggle("folded");
followGestures(camera, toolFor);

try {
  if (!onlyPage) list = new PageList(await (await ask("pages")).text(), await askJson("checked"));
  await goToAddress();
} catch (error) {
  showProblem(error);
}
document.body.classList.add("ready");
