// Draws the page.
const MOST_PREVIEWED = 40e6; // pixels of the image in view
const WASH = "#ffffff73"; // over the scan, in an overlay
const SLOW_MS = 350; // A shorter wait needs no words.
const PICTURE_WORDS = { scan: "the scan", layers: "the layers", discarded: "what was discarded" };

// What is being shown. `page` is the server's account of it, and `trial` that of its corrections.
const shown = { page: null, trial: null, mode: "compare", split: 0.5, hidden: new Set(), isNatural: false, isPeeking: false };
const canvas = one("#canvas"), context = canvas.getContext("2d");
const tiles = new Tiles(redraw);
const camera = new Camera(canvas, () => { redraw(); rememberPlace(); });
let isDue = false, settledAt = 0, slowTimer = 0, notice = "";

function redraw() {
  document.body.dataset.state = "waiting";
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    draw();
  });
}

function boxInView(from = 0, to = 1) {
  const [left, top] = camera.toImage([from * camera.width, 0]), [right, bottom] = camera.toImage([to * camera.width, camera.height]);
  const { width, height } = shown.page;
  return { left: clamp(left, 0, width), top: clamp(top, 0, height), right: clamp(right, 0, width), bottom: clamp(bottom, 0, height) };
}

function isPreviewing() {
  const { left, top, right, bottom } = boxInView();
  return Boolean(shown.trial) && (right - left) * (bottom - top) <= MOST_PREVIEWED;
}

// From the middle of the screen outwards.
function tilesOver({ left, top, right, bottom }, picture, step) {
  const side = TILE * step, found = [];
  if (left >= right || top >= bottom) return found;
  for (let row = Math.floor(top / side); row * side < bottom; row++) {
    for (let column = Math.floor(left / side); column * side < right; column++) {
      const place = `${step}/${row}/${column}`, x = column * side, y = row * side;
      found.push({ picture, step, place, x, y, slot: `${shown.page.id}/${picture}/${place}`, away: Math.hypot(x + side / 2 - camera.x, y + side / 2 - camera.y) });
    }
  }
  return found.sort((a, b) => a.away - b.away);
}

function urlOf({ picture, step, place }) {
  const isLayers = picture === "layers", isTrial = isLayers && isPreviewing();
  const format = step === 1 && (isLayers || camera.zoom >= 2) ? "png" : "jpg"; // Single pixels are exact.
  const style = isLayers ? `&hide=${[...shown.hidden]}${shown.isNatural ? "&natural=1" : ""}` : "";
  return `pages/${shown.page.id}/${isTrial ? "trial" : picture}/${place}.${format}?of=${(isTrial ? shown.trial : shown.page).stamp}${style}`;
}

// Across part of the screen. Until a tile comes, those of other steps stand in. Returns the tiles that it wants.
function drawPicture(picture, from = 0, to = 1, blend = "source-over") {
  const ratio = canvas.width / camera.width, scale = camera.zoom * Math.min(ratio, 2), { topStep, width, height } = shown.page;
  const step = clamp(2 ** Math.round(-Math.log2(scale)), 1, topStep), box = boxInView(from, to);
  const wanted = tilesOver(box, picture, step), onCanvas = (place) => camera.toScreen(place).map((at) => Math.round(at * ratio));
  const clipTo = ([left, top], [right, bottom]) => {
    context.save();
    context.beginPath();
    context.rect(left, top, right - left, bottom - top);
    context.clip();
  };
  const put = (tile) => {
    const { bitmap } = tiles.at(tile.slot), [left, top] = onCanvas([tile.x, tile.y]);
    const [right, bottom] = onCanvas([tile.x + bitmap.width * tile.step, tile.y + bitmap.height * tile.step]);
    context.imageSmoothingEnabled = tile.step > 1 || camera.zoom < 2;
    context.drawImage(bitmap, left, top, right - left, bottom - top);
  };
  const isHeld = (tile) => tiles.at(tile.slot)?.bitmap;
  clipTo(onCanvas([box.left, box.top]), onCanvas([box.right, box.bottom]));
  context.globalCompositeOperation = blend;
  for (const tile of wanted) {
    const own = { left: tile.x, top: tile.y, right: Math.min(tile.x + TILE * step, width), bottom: Math.min(tile.y + TILE * step, height) };
    let parts = isHeld(tile) ? [tile] : [];
    for (let other = 2 * step; other <= topStep && !parts.length; other *= 2) parts = tilesOver(own, picture, other).filter(isHeld);
    if (!parts.length && step > 1) parts = tilesOver(own, picture, step / 2).filter(isHeld);
    clipTo(onCanvas([own.left, own.top]), onCanvas([own.right, own.bottom]));
    parts.forEach(put);
    context.restore();
  }
  context.restore();
  return wanted;
}

function fillPage(colour, blend = "source-over") {
  const ratio = canvas.width / camera.width, { left, top, right, bottom } = boxInView();
  const [x, y] = camera.toScreen([left, top]);
  Object.assign(context, { fillStyle: colour, globalCompositeOperation: blend });
  context.fillRect(...[x, y, (right - left) * camera.zoom, (bottom - top) * camera.zoom].map((at) => Math.round(at * ratio)));
  context.globalCompositeOperation = "source-over";
}

const DRAWINGS = {
  compare: () => [...drawPicture("scan", 0, shown.split), ...drawPicture("layers", shown.split, 1)],
  overlay() {
    const wanted = drawPicture("scan");
    fillPage("#000", "saturation");
    fillPage(WASH);
    return [...wanted, ...drawPicture("layers", 0, 1, "multiply")];
  },
};

function draw() {
  const mode = shown.isPeeking ? "scan" : shown.mode;
  [canvas.width, canvas.height] = [camera.width, camera.height].map((side) => Math.round(side * devicePixelRatio));
  one("#divide").hidden = mode !== "compare" || !shown.page;
  one("#zoom").textContent = zoomInWords(camera.zoom);
  if (!shown.page || !camera.width) return tiles.want([]);
  fillPage("#c9cbcd");
  const wanted = DRAWINGS[mode]?.() ?? drawPicture(mode);
  tiles.want(wanted.map((tile) => ({ ...tile, url: urlOf(tile) })));
  context.scale(canvas.width / camera.width, canvas.height / camera.height);
  if (isCorrecting()) drawCorrections();
  else drawPlaces();
  tellProgress(mode);
}

// With a white edge, so that it shows on any page.
function strokeClearly(path, colour, width = 2) {
  for (const [strokeStyle, lineWidth] of [["#fff", width + 2], [colour, width]]) {
    Object.assign(context, { strokeStyle, lineWidth, lineJoin: "round", lineCap: "round" }).stroke(path);
  }
}

function tellProgress(mode) {
  const { lacking } = tiles, failed = lacking.find(({ state }) => state === "failed"), [first] = lacking;
  const isBlank = lacking.some(({ state }) => state === "waiting");
  document.body.dataset.state = !first ? "final" : isBlank ? "waiting" : "draft";
  showProblem(failed?.error);
  clearTimeout(slowTimer);
  if (!first) settledAt = 0;
  settledAt ||= first ? performance.now() : 0;
  const isSlow = first && !failed && performance.now() - settledAt >= SLOW_MS;
  if (first && !failed && !isSlow) slowTimer = setTimeout(draw, SLOW_MS);
  let words = notice;
  if (isSlow && first.picture === "layers" && isPreviewing()) words = "Trying your corrections…";
  else if (isSlow) {
    const built = Math.max(...lacking.filter(({ picture }) => picture === first.picture).map((tile) => tile.built));
    const standIn = first.state === "draft" && first.picture === "scan" && !shown.page.hasThumbnail ? " Its layers stand in." : "";
    words = `Reading ${PICTURE_WORDS[first.picture]}…${built ? ` ${Math.round(100 * built)}%.` : ""}${standIn}`;
  } else if (shown.trial && mode !== "scan") {
    words ||= mode === "discarded" ? "As saved, without your corrections" : isPreviewing() ? "Preview, not yet saved" : "Zoom in to preview your corrections";
  }
  Object.assign(one("#status"), { textContent: words, hidden: !words });
}

function showProblem(error) {
  Object.assign(one("#problem"), { textContent: error?.message ?? "", hidden: !error });
}

// Words over the picture, until they are taken back or `milliseconds` have passed.
function announce(words, milliseconds) {
  notice = words;
  if (milliseconds) setTimeout(() => notice === words && announce(""), milliseconds);
  redraw();
}

function setSplit(split) {
  shown.split = clamp(split, 0, 1);
  one("#stage").style.setProperty("--split", `${100 * shown.split}%`);
  one("#divide").ariaValueNow = Math.round(100 * shown.split);
  redraw();
}

one("#divide").onpointerdown = (event) => event.target.setPointerCapture(event.pointerId);
one("#divide").onpointermove = (event) => {
  if (!event.target.hasPointerCapture(event.pointerId)) return;
  setSplit(clamp(event.clientX - canvas.getBoundingClientRect().left, MARGIN, camera.width - MARGIN) / camera.width);
};
one("#divide").onkeydown = (event) => {
  const by = { ArrowLeft: -0.05, ArrowRight: 0.05, Home: -1, End: 1 }[event.key];
  if (by) event.stopPropagation();
  if (by) setSplit(shown.split + by);
};
new ResizeObserver(() => (camera.isFitted ? camera.fit() : redraw())).observe(canvas);
