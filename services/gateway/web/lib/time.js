// Times by the gate's clock, since the person's own may be off.

import { h, icon } from "./dom.js";

const URGENT_SECONDS = 120;
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const SHORT_MOMENT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

let skewMs = 0;

/** @param {string} gateNow */
export function setClock(gateNow) {
  skewMs = Date.parse(gateNow) - Date.now();
}

/** @param {string} at */
export function moment(at) {
  return h("time", { datetime: at }, MOMENT.format(new Date(at)));
}

/** @param {string} at */
export function shortMoment(at) {
  return h("time", { datetime: at, title: MOMENT.format(new Date(at)) }, SHORT_MOMENT.format(new Date(at)));
}

/**
 * Counts down for as long as it is in the page.
 * @param {string} expiresAt
 */
export function timeLeft(expiresAt) {
  const text = h("time", { datetime: expiresAt, title: `Expires ${MOMENT.format(new Date(expiresAt))}` });
  const element = h("span", { class: "time-left" }, icon("clock"), text);
  const tick = () => {
    const seconds = Math.ceil((Date.parse(expiresAt) - Date.now() - skewMs) / 1000);
    text.textContent = seconds > 0 ? `${duration(seconds)} left` : "Time is up";
    element.classList.toggle("urgent", seconds < URGENT_SECONDS);
  };
  const timer = setInterval(() => (element.isConnected ? tick() : clearInterval(timer)), 1000);
  tick();
  return element;
}

/** @param {number} seconds */
function duration(seconds) {
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (seconds < URGENT_SECONDS) return `${seconds} s`;
  if (hours < 2) return `${minutes} min`;
  return days < 2 ? `${hours} h` : `${days} days`;
}
