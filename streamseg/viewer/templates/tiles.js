// Fetches the tiles that are in view, and keeps the latest.
const TILE = 512, MOST_KEPT = 240;
const AT_ONCE = 3; // for each of two pictures; a browser opens six connections
const RETRY_MS = 400;

// Gives the response, or throws the server's own words.
async function ask(url, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, body && post).catch(() => {
    throw new Error("The viewer has stopped. Run streamseg view again, and open the address that it prints.");
  });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.text()).trim()), { isPassing: response.status === 503, isGone: response.status === 410 });
}

const askJson = async (url, body) => (await ask(url, body)).json();

// A slot is a place in one picture. It shows its last tile until one of the wanted `url` has come.
class Tiles {
  #slots = new Map(); // the latest last
  #wanted = [];
  #fetching = new Map(); // the picture's name, by slot

  constructor(onChange) {
    this.onChange = onChange;
  }

  at(slot) {
    return this.#slots.get(slot);
  }

  // Each is { picture, slot, url }, and the most urgent come first.
  want(tiles) {
    this.#wanted = tiles;
    for (const { slot, url } of tiles) {
      const kept = this.#slots.get(slot) ?? {};
      if (kept.url !== url) Object.assign(kept, { url, state: "waiting", tries: 0, built: 0 });
      this.#slots.delete(slot);
      this.#slots.set(slot, kept);
    }
    for (const [slot, { bitmap }] of this.#slots) {
      if (this.#slots.size <= MOST_KEPT + tiles.length) break;
      bitmap?.close();
      this.#slots.delete(slot);
    }
    this.#fetchMore();
  }

  // The wanted tiles that are not final, with their states: waiting, draft or failed.
  get lacking() {
    return this.#wanted.map((tile) => ({ ...tile, ...this.at(tile.slot) })).filter(({ state }) => state !== "final");
  }

  #fetchMore() {
    for (const tile of this.lacking.sort((a, b) => a.tries - b.tries)) {
      const busy = [...this.#fetching.values()].filter((picture) => picture === tile.picture).length;
      if (tile.state !== "failed" && busy < AT_ONCE && !this.#fetching.has(tile.slot)) this.#fetch(tile);
    }
  }

  async #fetch({ picture, slot, url }) {
    const kept = this.at(slot);
    this.#fetching.set(slot, picture);
    try {
      const response = await ask(kept.state === "waiting" ? `${url}&draft=1` : url), content = await response.blob();
      const bitmap = content.size && await createImageBitmap(content);
      if (kept.url === url) {
        kept.built = Number(response.headers.get("Built"));
        if (bitmap) kept.bitmap?.close();
        if (bitmap) Object.assign(kept, { bitmap, state: response.status === 202 ? "draft" : "final" });
      }
    } catch (error) {
      if (error.isGone && kept.url === url) tryAgain();
      if (error.isPassing || error.isGone) await new Promise((go) => setTimeout(go, RETRY_MS));
      else if (kept.url === url) Object.assign(kept, { state: "failed", error });
    }
    kept.tries++;
    this.#fetching.delete(slot);
    this.#fetchMore();
    this.onChange();
  }
}
