// Keeps an update from sliding a Confirm button under a click that was aimed at something else.

const HOLD_MS = 700;

/** @type {Map<HTMLElement, number | undefined>} Each Confirm button, with the timer that will release it. */
const guarded = new Map();

/** @param {HTMLElement} confirmButton It ignores clicks while it has `aria-disabled`. */
export function guard(confirmButton) {
  if (!guarded.has(confirmButton)) guarded.set(confirmButton, undefined);
}

/** @param {HTMLElement} confirmButton */
export function hold(confirmButton) {
  clearTimeout(guarded.get(confirmButton));
  confirmButton.ariaDisabled = "true";
  const release = () => (confirmButton.ariaDisabled = null);
  guarded.set(confirmButton, setTimeout(release, HOLD_MS));
}

/**
 * Runs an update. The card under the pointer doesn't shrink, and any Confirm button that still moves is held a moment.
 * @param {HTMLElement} frame
 * @param {() => void} update
 */
export function steadily(frame, update) {
  if (frame.matches(":hover")) {
    frame.style.minHeight = `${frame.offsetHeight}px`;
    frame.addEventListener("pointerleave", () => keepingTrack(() => (frame.style.minHeight = "")), { once: true });
  }
  keepingTrack(update);
}

/**
 * After the person's own decision, brings the top of the card, where the result is, into view.
 * @param {HTMLElement} frame
 */
export function reveal(frame) {
  keepingTrack(() => {
    frame.style.minHeight = "";
    const margin = parseFloat(getComputedStyle(frame).scrollMarginTop) || 0;
    if (frame.getBoundingClientRect().top < margin) frame.scrollIntoView({ block: "start" });
  });
}

/**
 * Runs an update, and holds any Confirm button that it moves.
 * @param {() => void} update
 */
export function keepingTrack(update) {
  for (const button of guarded.keys()) if (!button.isConnected) guarded.delete(button);
  const tops = new Map([...guarded.keys()].map((button) => [button, button.getBoundingClientRect().top]));
  update();
  for (const [button, top] of tops) if (button.getBoundingClientRect().top !== top) hold(button);
}
