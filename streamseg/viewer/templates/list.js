// A folder's pages: their order, the steps between them, and which have been checked.
const LISTED = 100; // on either side of the page in view

class PageList {
  #matches = [];
  #range = [0, 0];
  current = null;

  constructor(text, checked) {
    const lines = text.split("\n"), unfinished = JSON.parse(lines.pop()), pages = parsePages(lines.join("\n"));
    this.orders = { name: pages, risk: riskiestFirst(pages).sort((a, b) => a.isFailed - b.isFailed) };
    this.byId = new Map(pages.map((page) => [page.id, page]));
    for (const id of checked) this.byId.get(id).isChecked = true;
    one("#filter").append(...[...new Set(pages.flatMap(({ flags }) => flags))].sort().map((flag) => new Option(flag)));
    Object.assign(one("#unfinished"), { textContent: `This job is not finished. ${unfinished.join(" ")}`, hidden: !unfinished.length });
    one("#search").oninput = one("#filter").onchange = one("#order").onchange = () => this.narrow();
    one("#search").addEventListener("keydown", ({ key }) => key === "Enter" && this.#pick(this.#matches[0]));
    one("#previous").onclick = () => this.step(-1);
    one("#next").onclick = () => this.step(1);
    one("#checked").onchange = ({ target }) => this.check(target.checked);
    one("#toggle-list").onclick = () => this.toggle();
    this.toggle(!this.#coversPage);
    this.narrow();
  }

  get #coversPage() {
    return matchMedia("(max-width: 1100px)").matches;
  }

  // Where a person would go on: the riskiest page that is not checked.
  get first() {
    return this.#matches.find(({ isChecked }) => !isChecked) ?? this.#matches[0];
  }

  get following() {
    return this.#matches[this.#matches.indexOf(this.current) + 1];
  }

  toggle(isOpen = one("#list").hidden) {
    one("#list").hidden = !isOpen;
    one("#toggle-list").ariaExpanded = isOpen;
    this.#reveal();
  }

  // The list stays as it is while pages are checked and corrected, so that none moves under the hand.
  narrow() {
    const flag = one("#filter").value;
    const passes = { "": () => true, "?": (page) => !page.isChecked, "!": (page) => page.isChecked }[flag] ?? ((page) => page.flags.includes(flag));
    this.#matches = searched(this.orders[one("#order").value].filter(passes), one("#search").value);
    this.#range = [0, 0];
    this.#draw();
  }

  select(id) {
    this.current = this.byId.get(id);
    this.#draw();
    this.#reveal();
  }

  step(by) {
    const page = this.#matches[this.#matches.indexOf(this.current) + by];
    if (page) openPage(page.id);
    else announce(`This is the ${by > 0 ? "last" : "first"} page of the list`, 2000);
  }

  async check(isChecked) {
    const page = this.current;
    if (!page) return;
    try {
      await ask(`pages/${page.id}/checked`, { checked: isChecked });
      page.isChecked = isChecked;
    } catch (error) {
      showProblem(error);
    }
    this.#draw();
    return page.isChecked;
  }

  replace(line) {
    const [page] = parsePages(line);
    Object.assign(this.byId.get(page.id), page, { text: null });
  }

  #pick(page) {
    if (!page) return;
    if (this.#coversPage) this.toggle(false);
    openPage(page.id);
    canvas.focus();
  }

  #reveal() {
    one("#rows [aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  #row(page) {
    const detail = page.isFailed ? element("span", "note name", page.outcome) : inksOf(page);
    const link = element("a", page.isChecked ? "checked" : "",
      element("span", "name", page.name), element("span", "", riskBadge(page.risk)), element("span", "", ...flagsOf(page)), detail);
    link.href = `#page=${page.id}`;
    link.ariaCurrent = page === this.current ? "page" : null;
    link.onclick = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      this.#pick(page);
    };
    return element("li", "", link);
  }

  #draw(range) {
    const matches = this.#matches, place = matches.indexOf(this.current), { name: pages } = this.orders;
    const isListed = place < this.#range[1] && Math.max(place, 0) >= this.#range[0] && this.#range[1];
    const [first, last] = (this.#range = range ?? (isListed ? this.#range : [Math.max(0, place - LISTED), place + LISTED]));
    const more = (text, wider) => element("li", "", button("", text, () => this.#draw(wider)));
    one("#rows").replaceChildren(
      ...(first ? [more("Earlier pages", [Math.max(0, first - LISTED), last])] : []),
      ...matches.slice(first, last).map((page) => this.#row(page)),
      ...(last < matches.length ? [more("More pages", [first, last + LISTED])] : []));
    const found = matches.length < pages.length ? `${commas(matches.length)} of ` : "";
    one("#tally").textContent = `${found}${commas(pages.length)} pages, ${commas(matches.filter(({ isChecked }) => isChecked).length)} checked`;
    one("#position").textContent = `${place < 0 ? "–" : commas(place + 1)} of ${commas(matches.length)}`;
    one("#previous").disabled = place < 1;
    one("#next").disabled = place + 1 >= matches.length;
    one("#checked").checked = Boolean(this.current?.isChecked);
  }
}
