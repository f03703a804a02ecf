const switches = all("#classes input"), vivid = one("#vivid");

const layers = await Promise.all(all("canvas").map(async (canvas) => {
  const content = await unpacked(canvas.dataset.labels, "deflate");
  const isWide = content.byteLength > canvas.width * canvas.height;
  return { canvas, labels: new (isWide ? Uint16Array : Uint8Array)(content) };
}));

function paint() {
  const palette = new Uint32Array(65536), bytes = new Uint8Array(palette.buffer);
  if (switches.every((box) => box.checked)) palette.fill(0xff808080); // for unlisted classes
  const colours = new Map();
  for (const box of switches) {
    const colour = vivid.checked ? box.dataset.clear : box.dataset.colour;
    const rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    bytes.set([...rgb, box.checked ? 255 : 0], 4 * box.value);
    colours.set(box.value, colour);
  }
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

for (const box of [...switches, vivid]) box.onchange = paint;
for (const button of all(".only")) {
  button.onclick = () => {
    const isAlone = switches.every((box) => box.checked === (box.value === button.value));
    showOnly((label) => isAlone || label === button.value);
  };
}
one("#all").onclick = () => showOnly(() => true);
makeComparable(one("#compare"));
new ResizeObserver(([{ target, contentRect }]) => {
  one("#scale").textContent = `It is shown at ${zoomInWords(contentRect.width / target.dataset.width)} of the scan's size.`;
}).observe(one("#compare"));
paint();
