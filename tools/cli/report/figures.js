// Arithmetic on figures that may be unknown (null), and their text.

const UNKNOWN = "–";

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const ratio = (a, b) => (a > 0 && b > 0 ? a / b : null);
// Math.min(...values) overflows the stack on a long list.
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);

function quantile(sorted, share) {
  const place = share * (sorted.length - 1);
  const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (above - below) * (place % 1);
}

// A difference too small to show in two decimals is neither.
const isLoss = (speedUp) => speedUp !== null && speedUp < 0.995;
const isGain = (speedUp) => speedUp !== null && speedUp >= 1.005;

function digits(value) {
  return value >= 99.95 ? value.toFixed(0) : value.toPrecision(3);
}

function timeText(seconds, number = digits) {
  if (!(seconds > 0)) return UNKNOWN;
  const [scale, unit] = [[1, "s"], [1e3, "ms"], [1e6, "µs"]].find(([each]) => seconds * each >= 0.9995) ?? [1e9, "ns"];
  return `${number(seconds * scale)}\u00a0${unit}`;
}

function bytesText(bytes) {
  if (bytes === null) return UNKNOWN;
  if (bytes < 1024) return `${bytes} B`;
  const power = Math.min(4, Math.floor(Math.log2(bytes) / 10));
  return `${digits(bytes / 1024 ** power)} ${"KMGT"[power - 1]}iB`;
}

const countText = (count) => count?.toLocaleString("en") ?? UNKNOWN;
const counted = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
const gigaText = (rate) => (rate > 0 ? digits(rate / 1e9) : UNKNOWN);
const percentText = (fraction) => (fraction === null ? UNKNOWN : `${(100 * fraction).toFixed(1)}%`);
const errorText = (error) => (error === null ? UNKNOWN : error === 0 ? "0" : error.toExponential(1));
const speedUpText = (speedUp) => (speedUp === null ? UNKNOWN : `${speedUp.toFixed(2)}×`);
// Round values, without the noise of binary fractions.
const tickText = (value) => String(Number(value.toPrecision(6)));
