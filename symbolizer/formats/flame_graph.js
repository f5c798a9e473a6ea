// Zoom and search for the flame graph that flame_picture.cpp writes.
"use strict";
const svg = document.documentElement;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { rowHeight, mostHeight, characterWidth, unit, leftOut, names } = data;

const path = [];
const boxes = data.boxes.map(([depth, name, width, height, colour, ...amounts]) => {
  const parent = path[depth - 1];
  const x = parent ? parent.nextX : 0;
  const y = parent ? parent.y + parent.height : data.top;
  if (parent) parent.nextX += width;
  return (path[depth] = { depth, name, width, height, colour, amounts, parent, x, y, nextX: x });
});
const whole = boxes[0];
let zoomed = whole;
let matches = names.map(() => false);

const percent = (width) => `${((100 * width) / (whole.width || 1)).toFixed(2)}%`;

function describe(box) {
  const amounts = `${box.amounts.join(" to ") || box.width} ${unit}`;
  return `${names[box.name]} (${box.amounts.length > 1 ? amounts : `${amounts}, ${percent(box.width)}`})`;
}

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(tag === "input" ? "http://www.w3.org/1999/xhtml" : svg.namespaceURI, tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Draws a box, and returns its bottom. From the box that is zoomed to on down, none is thin.
function drawBox(box, left, share, above) {
  const isOverview = zoomed === whole || above;
  const y = isOverview ? box.y : zoomed.y + (box.depth - zoomed.depth) * rowHeight;
  const height = isOverview ? box.height : rowHeight;
  if (zoomed === whole && y + height > mostHeight) return 0;
  const classes = `${matches[box.name] ? "match" : ""} ${above ? "above" : ""}`.trim();
  const group = add(byId("boxes"), "g", { class: classes });
  const place = { x: `${100 * left}%`, y };
  add(group, "title", {}, describe(box));
  add(group, "rect", { ...place, width: `${100 * share}%`, height, fill: box.colour });
  const room = Math.floor((share * innerWidth - 6) / characterWidth);
  const letters = [...names[box.name]];
  const label = letters.length <= room ? letters : [...letters.slice(0, room - 1), "…"];
  if (room >= 3 && height === rowHeight) add(group, "text", { ...place, dx: 3, dy: 13 }, label.join(""));
  group.onclick = () => draw(box);
  return y + height;
}

function draw(focus = zoomed) {
  zoomed = focus;
  byId("boxes").replaceChildren();
  for (let box = zoomed.parent; box; box = box.parent) drawBox(box, 0, 1, true);
  let bottom = data.top;
  const first = boxes.indexOf(zoomed);
  for (let i = first; i < boxes.length && (i === first || boxes[i].depth > zoomed.depth); i++) {
    const share = boxes[i].width / zoomed.width;
    if (share * innerWidth >= 2) bottom = Math.max(bottom, drawBox(boxes[i], (boxes[i].x - zoomed.x) / zoomed.width, share, false));
  }
  svg.setAttribute("height", bottom + rowHeight);
}

// Highlights the frames that match the search box. The matched share includes frames that are too
// narrow to draw, and counts each stack once.
function search() {
  const text = byId("search").value;
  // As in analysis/pattern.cpp, search patterns such as [Idle] and Main.(|>) are always literal.
  const texts = [], others = [];
  let depth = 0;
  for (const part of text.split("|")) {
    (depth === 0 && /^\[[^\]]*\]$/.test(part) ? texts : others).push(part);
    depth += part.split("(").length - part.split(")").length;
  }
  const rest = others.join("|");
  if (rest !== "") texts.push(rest);
  const contains = (name) => texts.some((part) => name.includes(part));
  let pattern = null;
  try {
    if (rest !== "" && !/\(\||\|\||\|\)/.test(rest) && !names.some((name) => name.includes(rest))) pattern = new RegExp(rest);
  } catch {
    // A half-typed regular expression may be invalid, and is then only searched for as plain text.
  }
  matches = names.map((name) => text !== "" && (contains(name) || Boolean(pattern?.test(name))));
  let matched = 0, coveredBelow = Infinity;
  for (const box of boxes.slice(1)) {
    if (box.depth > coveredBelow) continue;
    coveredBelow = matches[box.name] ? box.depth : Infinity;
    if (matches[box.name]) matched += box.width;
  }
  byId("status").textContent =
    text === ""
      ? `Click to zoom in, Escape to zoom out${leftOut ? `. The ${leftOut} thinnest are left out` : ""}`
      : `Matched: ${leftOut ? "at least " : ""}${percent(matched)}`;
  draw();
}

// Only a browser gets here, so the picture can take the window's width, and gain its controls.
svg.removeAttribute("viewBox");
svg.setAttribute("width", "100%");
add(svg, "text", { id: "status", x: "100%", dx: -6, y: 64, fill: "#555", "text-anchor": "end" });
const corner = add(svg, "foreignObject", { x: "100%", y: 4, width: 240, height: 28, transform: "translate(-246)" });
add(corner, "input", { id: "search", type: "search", placeholder: "Search", style: "width: 100%" });
byId("search").oninput = search;
addEventListener("resize", () => draw());
addEventListener("keydown", (event) => {
  if (event.key === "Escape") draw(whole);
  if (event.key === "f" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    byId("search").focus();
  }
});
byId("search").value = new URLSearchParams(location.search).get("s") ?? "";
search();
