const switches = all("#classes input"), vivid = one("#vivid"), slider = one("#slider");
// Okabe and Ito's colours, which most colour-blind people can tell apart.
const VIVID = ["#f0e442", "#000000", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#e69f00"];

const layers = await Promise.all(all("canvas").map(async (canvas) => {
  const content = await unpacked(canvas.dataset.labels, "deflate");
  const isWide = content.byteLength > canvas.width * canvas.height;
  return { canvas, labels: new (isWide ? Uint16Array : Uint8Array)(content) };
}));

function falseColour(place) {
  const scattered = Math.imul(place, 0x9e3779b1) >>> 8;
  return VIVID[place] ?? "#" + scattered.toString(16).padStart(6, "0");
}

function paint() {
  const palette = new Uint32Array(65536), bytes = new Uint8Array(palette.buffer);
  if (switches.every((box) => box.checked)) palette.fill(0xff808080); // for unlisted classes
  const colours = new Map();
  switches.forEach((box, place) => {
    const colour = vivid.checked ? falseColour(place) : box.dataset.colour;
    const rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    bytes.set([...rgb, box.checked ? 255 : 0], 4 * box.value);
    colours.set(box.value, colour);
  });
  for (const swatch of all(".swatch")) swatch.style.background = colours.get(swatch.dataset.label);
  for (const { canvas, labels } of layers) {
    const picture = new ImageData(canvas.width, canvas.height);
    const pixels = new Uint32Array(picture.data.buffer);
    for (let at = 0; at < labels.length; at++) pixels[at] = palette[labels[at]];
    canvas.getContext("2d").putImageData(picture, 0, 0);
  }
}

function showOnly(isShown) {
  for (const box of switches) box.checked = isShown(box.value);
  paint();
}

function divide(percent) {
  slider.value = percent;
  one("#compare").style.setProperty("--split", `${slider.value}%`);
}

// The input is there for keyboards. Phones would move it only by its thumb.
function follow(event) {
  if (!event.buttons || event.target.matches(".pin")) return;
  const { left, width } = event.currentTarget.getBoundingClientRect();
  event.currentTarget.setPointerCapture(event.pointerId);
  divide((100 * (event.clientX - left)) / width);
}

for (const box of [...switches, vivid]) box.onchange = paint;
for (const button of all(".only")) {
  button.onclick = () => {
    const isAlone = switches.every((box) => box.checked === (box.value === button.value));
    showOnly((label) => isAlone || label === button.value);
  };
}
one("#all").onclick = () => showOnly(() => true);
one("#compare").onpointerdown = one("#compare").onpointermove = follow;
slider.oninput = () => divide(slider.value);
paint();
