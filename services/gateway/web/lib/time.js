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

/** @type {Set<WeakRef<HTMLTimeElement>>} Weak, so that a countdown goes with its card and survives being moved. */
const countdowns = new Set();

setInterval(() => {
  for (const reference of countdowns) {
    const time = reference.deref();
    if (!time) countdowns.delete(reference);
    else if (time.isConnected) countDown(time);
  }
}, 1000);

/** @param {string} expiresAt */
export function timeLeft(expiresAt) {
  const time = h("time", { datetime: expiresAt, title: `Expires ${MOMENT.format(new Date(expiresAt))}` });
  const element = h("span", { class: "time-left" }, icon("clock"), time);
  countdowns.add(new WeakRef(time));
  countDown(time);
  return element;
}

/** @param {HTMLTimeElement} time */
function countDown(time) {
  const seconds = Math.floor((Date.parse(time.dateTime) - Date.now() - skewMs) / 1000);
  const text = seconds > 0 ? `${duration(seconds)} left` : "Time is up";
  if (time.textContent !== text) time.textContent = text;
  time.parentElement?.classList.toggle("urgent", seconds < URGENT_SECONDS);
}

/** @param {number} seconds */
function duration(seconds) {
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (seconds < URGENT_SECONDS) return `${seconds} s`;
  if (hours < 2) return `${minutes} min`;
  return days < 2 ? `${hours} h` : `${days} days`;
}
