// A readout that follows the pointer. It takes the values from the drawn paths, so the page holds them once.
const BOX = 1000;

// heightAt returns a path's height at x as a share of the box, or undefined where it has a gap.
function heightAt(path, x) {
  path.stretches ??= path.getAttribute("d").split("M").slice(1).map(stretch =>
    [...stretch.matchAll(/(\d+),(\d+)/g)].map(([, x, y]) => ({x: +x, y: +y})));
  const stretch = path.stretches.find(points => points[0].x <= x && x <= points.at(-1).x);
  return stretch && 1 - stretch.findLast(point => point.x <= x).y / BOX;
}

function hoursMinutesSeconds(seconds) {
  const twoDigits = n => String(Math.floor(n)).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${twoDigits(seconds / 60 % 60)}:${twoDigits(seconds % 60)}`;
}

function moment({length, timed, clock}, share) {
  const at = share * length;
  if (timed !== "true") return `sample ${Math.round(at)}`;
  const elapsed = `after ${hoursMinutesSeconds(at)}`;
  return clock < 0 ? elapsed : `${elapsed}, at ${hoursMinutesSeconds((+clock + at) % 86400)}`;
}

function row(text, colour) {
  const line = document.createElement("p");
  if (colour) line.appendChild(document.createElement("i")).className = `key ${colour}`;
  line.append(text);
  return line;
}

function readout(plot, share) {
  const {top, unit} = plot.closest("figure").dataset;
  const rows = [row(moment(plot.closest(".charts").dataset, share))];
  for (const path of plot.querySelectorAll(".line")) {
    const height = heightAt(path, Math.round(share * BOX));
    if (height === undefined) continue;
    const value = (height * top).toFixed(top < 100 ? 1 : 0);
    rows.push(row(`${path.dataset.name}: ${value}${unit}`, path.classList[1]));
  }
  return rows;
}

const cursor = document.createElement("div");
const label = cursor.appendChild(document.createElement("div"));
cursor.className = "cursor";

for (const plot of document.querySelectorAll(".plot")) {
  plot.addEventListener("pointermove", event => {
    const box = plot.getBoundingClientRect();
    const share = Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
    label.replaceChildren(...readout(plot, share));
    label.style.right = share > 0.5 ? "0" : "";
    cursor.style.left = `${100 * share}%`;
    plot.append(cursor);
  });
  plot.addEventListener("pointerleave", () => cursor.remove());
}

// Cards that do the same cover each other, so pointing at a name fades the other lines.
for (const name of document.querySelectorAll("[data-line]")) {
  const others = name.closest("figure").querySelectorAll(`.line:not(.${name.dataset.line})`);
  const fade = faded => others.forEach(line => line.classList.toggle("faded", faded));
  name.addEventListener("pointerenter", () => fade(true));
  name.addEventListener("pointerleave", () => fade(false));
}
