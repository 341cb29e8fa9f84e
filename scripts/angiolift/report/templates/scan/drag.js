// Tells a drag from a click and from a pinch, which is left to the browser.
const CLICK_PIXELS = 5;

// `begin` is called as a drag starts, and returns what to call with the pixels moved since then.
export function onDrag(element, begin) {
  let start = null;
  let move = null;
  let dragged = false;
  const undo = () => {
    move?.(0, 0);
    start = move = null;
  };

  element.addEventListener("pointerdown", (event) => {
    dragged = false;
    if (event.isPrimary && event.button === 0) start = event;
    else undo();
  });
  addEventListener("pointermove", (event) => {
    if (event.pointerId !== start?.pointerId) return;
    const across = event.clientX - start.clientX;
    // A finger that moves up or down scrolls the page.
    const down = event.pointerType === "touch" ? 0 : event.clientY - start.clientY;
    if (!move && Math.hypot(across, down) < CLICK_PIXELS) return;
    dragged = true;
    move ??= begin();
    move(across, down);
  });
  addEventListener("pointerup", () => {
    start = move = null;
  });
  addEventListener("pointercancel", undo);
  const swallow = (event) => {
    if (!dragged || !event.detail) return;
    event.preventDefault();
    event.stopPropagation();
  };
  element.addEventListener("click", swallow, { capture: true });
}
