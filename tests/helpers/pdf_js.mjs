// node pdf_js.mjs FILE PAGE [DPI] prints the page as a PNG, or without DPI its text.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const [path, number, dpi] = process.argv.slice(2);
console.log = console.error; // Its warnings must not be taken for the page.
const pdfjs = await import("pdfjs-dist/legacy/build/pdf.mjs");
const data = new Uint8Array(readFileSync(path));
const wasmUrl = `${fileURLToPath(new URL("../node_modules/pdfjs-dist/wasm", import.meta.url))}/`;
const document = await pdfjs.getDocument({ data, wasmUrl, stopAtErrors: true }).promise;
const page = await document.getPage(Number(number));
if (dpi) {
  const viewport = page.getViewport({ scale: dpi / 72 });
  const size = [viewport.width, viewport.height].map(Math.round);
  const { canvas, context } = document.canvasFactory.create(...size);
  await page.render({ canvasContext: context, viewport }).promise;
  process.stdout.write(canvas.toBuffer("image/png"));
} else {
  const { items } = await page.getTextContent();
  process.stdout.write(items.map((item) => item.str + (item.hasEOL ? "\n" : "")).join(""));
}
