// Reads the feed, and asks for pictures of the cameras that are on the screen.

import { Tile } from "./tile.js";

const MOST_EVENTS = 30, RETRY_MS = 1000, MADE_MS = 1500;
const find = (selector) => document.querySelector(selector);
const tiles = new Map(), onScreen = new Set(), cards = new Map();
let pictures = null;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const screenWatcher = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) onScreen[isIntersecting ? "add" : "delete"](target);
  askForPictures();
});
document.addEventListener("visibilitychange", askForPictures);

function askForPictures() {
  const seen = [...tiles.values()].filter((tile) => !document.hidden && onScreen.has(tile.element));
  if (pictures?.readyState === WebSocket.OPEN) pictures.send(JSON.stringify(seen.map((tile) => tile.name)));
}

function connectPictures() {
  pictures = new WebSocket(new URL("pictures", location.href.replace(/^http/, "ws")));
  pictures.binaryType = "arraybuffer";
  pictures.onopen = askForPictures;
  pictures.onclose = () => setTimeout(connectPictures, RETRY_MS);
  pictures.onmessage = async ({ data }) => {
    const bytes = new Uint8Array(data), end = bytes.indexOf(10);
    const tile = tiles.get(new TextDecoder().decode(bytes.subarray(0, end)));
    tile?.setPicture(await createImageBitmap(new Blob([bytes.subarray(end + 1)])));
  };
}

function showCameras(cameras) {
  const names = cameras.map((camera) => camera.name);
  if (names.join("\n") !== [...tiles.keys()].join("\n")) {
    const kept = names.map((name) => tiles.get(name) ?? new Tile(name));
    tiles.clear();
    onScreen.clear();
    screenWatcher.disconnect();
    find("#wall").replaceChildren(...kept.map((tile) => tile.element));
    for (const tile of kept) {
      tiles.set(tile.name, tile);
      screenWatcher.observe(tile.element);
    }
  }
  for (const camera of cameras) tiles.get(camera.name).setState(camera);
  const watching = cameras.filter((camera) => camera.state === "watching").length;
  const textContent = `${watching} of ${cameras.length} cameras watching`;
  Object.assign(find("#summary"), { textContent, className: "" });
}

function showGuide(gestures) {
  if (gestures.join("\n") === [...cards.keys()].join("\n")) return;
  cards.clear();
  for (const gesture of gestures) {
    const src = `guide/${encodeURIComponent(gesture)}.png`;
    const picture = element("img", { src, alt: "", width: 72, height: 72 });
    picture.onerror = () => picture.remove(); // a taught gesture has no drawing
    cards.set(gesture, element("li", {}, picture, gesture));
  }
  find("#guide ul").replaceChildren(...cards.values());
}

function showState({ cameras, outputs, gestures, complaint }) {
  showCameras(cameras);
  showGuide(gestures);
  find("#outputs").replaceChildren(...outputs.map(({ name, trouble, backlog }) => {
    const words = `${name}: ${trouble ?? "working"}${backlog > 1 ? `, ${backlog} waiting` : ""}`;
    return element("li", { className: trouble ? "bad" : "good" }, words);
  }));
  Object.assign(find("#complaint"), { textContent: complaint, hidden: !complaint });
}

function listEvent({ id, at, gesture, camera, zone }) {
  if (document.getElementById(id)) return;
  const when = new Date(at), isToday = when.toDateString() === new Date().toDateString();
  const time = element("time", { dateTime: at }, isToday ? when.toLocaleTimeString() : when.toLocaleString());
  const place = element("span", {}, zone ? `${camera}, ${zone}` : camera);
  const list = find("#events");
  const older = [...list.children].find((row) => new Date(row.querySelector("time").dateTime) <= when);
  list.insertBefore(element("li", { id }, element("b", {}, gesture), time, place), older ?? null);
  list.children[MOST_EVENTS]?.remove();
}

function showEvent(event) {
  listEvent(event);
  tiles.get(event.camera)?.addEvent(event);
  const card = cards.get(event.gesture);
  card?.classList.add("made");
  setTimeout(() => card?.classList.remove("made"), MADE_MS);
}

const feed = new EventSource("feed");
const on = (kind, show) => feed.addEventListener(kind, ({ data }) => show(JSON.parse(data)));
on("state", showState);
on("gesture", showEvent);
on("tracks", ({ camera, tracks }) => tiles.get(camera)?.setTracks(tracks));
feed.onopen = async () => (await (await fetch("recent")).json()).forEach(listEvent);
feed.onerror = () => {
  Object.assign(find("#summary"), { textContent: "The gateway does not answer", className: "bad" });
  for (const tile of tiles.values()) tile.element.classList.add("stale");
};
connectPictures();
