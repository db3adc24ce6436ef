// One camera on the wall. Names go in only as text.

const STATES = {
  watching: ["Watching", "good"],
  connecting: ["Connecting", "fair"],
  shedding: ["Falling behind", "fair"],
  damaged: ["Damaged frames", "fair"],
  no_camera: ["No picture", "bad"],
  no_server: ["No server", "bad"],
};
const VERDICTS = [
  [32, "close enough", "good"],
  [22, "near the limit", "fair"],
  [0, "too far: move closer, zoom in, or use a larger stream", "bad"],
];
const GREEN = "#40d660", AMBER = "#ffbe20", BLUE = "#2f8fff", INK = "#18181c";
const EVENT_SHOWN_MS = 1800, TRACK_SHOWN_MS = 700, LEAST_WIDTH = 640;

export class Tile {
  #tracks = new Map();
  #events = [];
  #corners = [];
  #picture = null;
  #camera = null;

  constructor(name) {
    this.name = name;
    this.element = document.querySelector("#tile").content.firstElementChild.cloneNode(true);
    this.canvas = this.#part("canvas");
    this.canvas.ariaLabel = `The view from ${name}`;
    this.#part("h2").textContent = name;
    this.canvas.onclick = ({ offsetX, offsetY }) => {
      const corner = [offsetX / this.canvas.clientWidth, offsetY / this.canvas.clientHeight];
      this.#setCorners([...this.#corners, corner.map((part) => Number(part.toFixed(2)))]);
    };
    this.#part("button").onclick = () => this.#setCorners([]);
  }

  setState(camera) {
    this.#camera = camera;
    const [words, tone] = STATES[camera.state];
    this.#say(".state", words, tone);
    this.element.classList.toggle("stale", camera.delay_ms === null);
    const figures = camera.size && camera.delay_ms !== null
      ? `${camera.size.join("×")}, ${camera.fps.toFixed(0)} frames a second, delay ${camera.delay_ms} ms`
      : "Waiting for a keyframe";
    this.#say(".figures", camera.trouble ?? figures);
    if (camera.hand_px) {
      const [, verdict, handTone] = VERDICTS.find(([least]) => camera.hand_px >= least);
      this.#say(".hand", `Hand ${camera.hand_px} px: ${verdict}`, handTone);
    } else {
      this.#say(".hand", camera.trouble ? "" : "Hold up a palm to see its size");
    }
    this.#draw();
  }

  setPicture(picture) {
    this.#picture?.close();
    this.#picture = picture;
    this.#draw();
  }

  setTracks(tracks) {
    for (const track of tracks) {
      if (track.ended) this.#tracks.delete(track.track);
      else this.#tracks.set(track.track, { ...track, seen: performance.now() });
    }
  }

  addEvent(event) {
    this.#events.push({ ...event, seen: performance.now() });
  }

  #part(selector) {
    return this.element.querySelector(selector);
  }

  #say(selector, text, tone = "") {
    Object.assign(this.#part(selector), { textContent: text, className: `${selector.slice(1)} ${tone}` });
  }

  #setCorners(corners) {
    this.#corners = corners;
    this.#part(".corners").hidden = !corners.length;
    this.#part("code").textContent = `polygon: ${JSON.stringify(corners).replaceAll(",", ", ")}`;
    this.#draw();
  }

  #draw() {
    const now = performance.now();
    this.#events = this.#events.filter((event) => now - event.seen < EVENT_SHOWN_MS);
    for (const [number, track] of this.#tracks) {
      if (now - track.seen > TRACK_SHOWN_MS) this.#tracks.delete(number);
    }
    if (!this.#picture || !this.#camera) return;
    const { canvas } = this, pen = canvas.getContext("2d");
    canvas.width = Math.max(this.#picture.width, LEAST_WIDTH);
    canvas.height = (canvas.width * this.#picture.height) / this.#picture.width;
    pen.drawImage(this.#picture, 0, 0, canvas.width, canvas.height);
    const unit = canvas.width / (canvas.clientWidth || canvas.width);
    Object.assign(pen, { lineWidth: 2 * unit, font: `600 ${13 * unit}px system-ui, sans-serif` });
    for (const mask of this.#camera.masks) this.#polygon(pen, mask, "#0000", "#000a");
    for (const [name, zone] of Object.entries(this.#camera.zones)) {
      const [x, y] = this.#polygon(pen, zone, BLUE, "#2f8fff14");
      label(pen, name, x, y + 20 * unit, unit, BLUE, "#fff");
    }
    if (this.#corners.length) this.#polygon(pen, this.#corners, AMBER, "#ffbe2033");
    const scale = canvas.width / (this.#camera.size?.[0] ?? canvas.width);
    for (const track of this.#tracks.values()) drawHand(pen, track, scale, unit);
    this.#events.forEach((event, row) => {
      label(pen, event.gesture, 8 * unit, canvas.height - (8 + 24 * row) * unit, unit, GREEN, INK);
    });
  }

  // Returns its top left corner.
  #polygon(pen, corners, stroke, fill) {
    const points = corners.map(([x, y]) => [x * this.canvas.width, y * this.canvas.height]);
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.closePath();
    Object.assign(pen, { strokeStyle: stroke, fillStyle: fill });
    pen.fill();
    if (points.length === 1) pen.arc(...points[0], pen.lineWidth, 0, 2 * Math.PI);
    pen.stroke();
    return points.reduce((best, own) => (own[0] + own[1] < best[0] + best[1] ? own : best));
  }
}

function drawHand(pen, { box, pose, progress }, scale, unit) {
  const [x0, y0, x1, y1] = box.map((edge) => edge * scale);
  const colour = !pose ? "#fffc" : progress >= 1 ? GREEN : AMBER;
  Object.assign(pen, { strokeStyle: colour, fillStyle: colour });
  pen.strokeRect(x0, y0, x1 - x0, y1 - y0);
  if (!pose) return;
  if (progress < 1) pen.fillRect(x0, y1 + 3 * unit, progress * (x1 - x0), 4 * unit);
  label(pen, pose, x0 - unit, y0 - unit, unit, colour, INK);
}

function label(pen, text, left, bottom, unit, fill, ink) {
  const width = pen.measureText(text).width + 10 * unit, height = 20 * unit;
  const x = Math.max(Math.min(left, pen.canvas.width - width), 0), y = Math.max(bottom, height);
  pen.fillStyle = fill;
  pen.fillRect(x, y - height, width, height);
  pen.fillStyle = ink;
  pen.fillText(text, x + 5 * unit, y - 5.5 * unit);
}
