const SWIPE = 10; // pixels that a finger moves sideways before it is not taken to be scrolling

async function unpacked(base64, format) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream(format));
  return new Response(stream).arrayBuffer();
}

// The input is there for keyboards. Phones would move it only by its thumb.
function makeComparable(box) {
  const slider = box.querySelector("input");
  let start = null, isHeld = false;
  slider.oninput = () => box.style.setProperty("--split", `${slider.value}%`);
  box.onpointerdown = (event) => {
    start = event.target.matches("a") ? null : event;
    isHeld = event.pointerType !== "touch";
    box.onpointermove(event);
  };
  box.onpointermove = (event) => {
    if (!start || !event.buttons) return;
    const across = Math.abs(event.clientX - start.clientX), down = Math.abs(event.clientY - start.clientY);
    if (!(isHeld ||= across > SWIPE && across > 2 * down)) return;
    const { left, width } = box.getBoundingClientRect();
    box.setPointerCapture(event.pointerId);
    slider.value = (100 * (event.clientX - left)) / width;
    slider.oninput();
  };
  box.onpointerup = box.onpointercancel = () => (start = null);
}

for (const badge of all("[data-risk]")) badge.replaceWith(riskBadge(Number(badge.dataset.risk)));
