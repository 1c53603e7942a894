// A small depth-buffered rasteriser, so that the page also works where WebGL does not.
"use strict";
const element = (id) => document.getElementById(id);
const scene = JSON.parse(element("data").textContent);
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
for (const part of scene.parts) {
  part.points = unpack(part.points, Uint16Array);
  part.cells = unpack(part.cells, Uint32Array);
  part.values = part.values && unpack(part.values, Uint8Array);
  part.count = part.points.length / 3 / part.boxes.length;
}
const canvas = element("view"), slider = element("time"), context = canvas.getContext("2d");
const detail = Math.min(1.5, 1600 / Math.max(...scene.size));
const W = (canvas.width = Math.round(detail * scene.size[0]));
const H = (canvas.height = Math.round(detail * scene.size[1]));
const image = context.createImageData(W, H), pixels = image.data, depth = new Float32Array(W * H);
const moments = scene.captions.length;
let [azimuth, elevation] = scene.angles.map((degrees) => (degrees * Math.PI) / 180);
let scale = Math.min(W / (2.24 * scene.reach[0]), H / (2.4 * scene.reach[1]));
let playing = false, started = 0, drawn = "";

// Pixels right and down, and depth toward the viewer.
function project(part, moment) {
  const stored = Math.min(moment, part.boxes.length - 1), box = part.boxes[stored];
  const [dx, dy, dz] = scene.focus[moment].map((x, k) => box[k] - x + (part.shift ? part.shift[moment][k] : 0));
  const ca = Math.cos(azimuth), sa = Math.sin(azimuth), ce = Math.cos(elevation), se = Math.sin(elevation);
  const out = new Float64Array(3 * part.count), p = part.points;
  for (let i = 0, j = 3 * part.count * stored; i < out.length; i += 3, j += 3) {
    const x = dx + box[3] * p[j], y = dy + box[4] * p[j + 1], z = dz + box[5] * p[j + 2];
    out[i] = W / 2 + scale * (ca * y - sa * x);
    out[i + 1] = H / 2 - scale * (ce * z - se * (ca * x + sa * y));
    out[i + 2] = scale * (ce * (ca * x + sa * y) + se * z);
  }
  return out;
}

function shade(part, p, moment) {
  const normals = new Float64Array(p.length), colors = new Float64Array(p.length), cells = part.cells;
  for (let t = 0; part.lit && t < cells.length; t += 3) {
    const a = 3 * cells[t], b = 3 * cells[t + 1], c = 3 * cells[t + 2];
    for (let k = 0; k < 3; k++) {
      const u = (k + 1) % 3, v = (k + 2) % 3;
      const n = (p[b + u] - p[a + u]) * (p[c + v] - p[a + v]) - (p[b + v] - p[a + v]) * (p[c + u] - p[a + u]);
      normals[a + k] += n, normals[b + k] += n, normals[c + k] += n;
    }
  }
  for (let i = 0; i < part.count; i++) {
    const x = normals[3 * i], y = normals[3 * i + 1], z = normals[3 * i + 2];
    const facing = Math.abs(0.87 * z - 0.3 * x - 0.4 * y) / (Math.hypot(x, y, z) || 1);
    const light = part.lit ? 0.45 + 0.6 * facing : 1, shine = part.lit ? 45 * facing ** 30 : 0;
    const color = part.values ? scene.palette[part.values[moment * part.count + i]] : part.color;
    for (let k = 0; k < 3; k++) colors[3 * i + k] = light * color[k] + shine;
  }
  return colors;
}

function triangle(p, colors, a, b, c, opacity) {
  const area = (p[b] - p[a]) * (p[c + 1] - p[a + 1]) - (p[c] - p[a]) * (p[b + 1] - p[a + 1]);
  if (!area) return;
  const [[left, right], [top, bottom]] = [W, H].map((size, k) => [
    Math.max(0, Math.ceil(Math.min(p[a + k], p[b + k], p[c + k]))),
    Math.min(size - 1, Math.max(p[a + k], p[b + k], p[c + k])),
  ]);
  for (let y = top; y <= bottom; y++) {
    for (let x = left; x <= right; x++) {
      const v = ((x - p[a]) * (p[c + 1] - p[a + 1]) - (p[c] - p[a]) * (y - p[a + 1])) / area;
      const w = ((p[b] - p[a]) * (y - p[a + 1]) - (x - p[a]) * (p[b + 1] - p[a + 1])) / area;
      const u = 1 - v - w, z = u * p[a + 2] + v * p[b + 2] + w * p[c + 2], i = y * W + x;
      if (u < -1e-9 || v < -1e-9 || w < -1e-9 || z <= depth[i]) continue;
      if (opacity === 1) depth[i] = z;
      for (let k = 0; k < 3; k++) {
        const color = u * colors[a + k] + v * colors[b + k] + w * colors[c + k];
        pixels[4 * i + k] += opacity * (color - pixels[4 * i + k]);
      }
    }
  }
}

function segment(p, a, b, color, width) {
  const steps = Math.min(4 * W, Math.ceil(Math.hypot(p[b] - p[a], p[b + 1] - p[a + 1])));
  for (let step = 0; steps && step <= steps; step++) {
    const t = step / steps, z = p[a + 2] + t * (p[b + 2] - p[a + 2]) + width;
    const left = Math.round(p[a] + t * (p[b] - p[a]) - width / 2);
    const top = Math.round(p[a + 1] + t * (p[b + 1] - p[a + 1]) - width / 2);
    for (let y = Math.max(top, 0); y < Math.min(top + width, H); y++) {
      for (let x = Math.max(left, 0); x < Math.min(left + width, W); x++) {
        if (z > depth[y * W + x]) (depth[y * W + x] = z), pixels.set(color, 4 * (y * W + x));
      }
    }
  }
}

function ruler(size, unit) {
  const least = (size * W) / (12 * scale), decade = 10 ** Math.floor(Math.log10(least));
  const length = decade * [1, 2, 5, 10].find((m) => m * decade >= least), wide = (length * scale) / size;
  context.fillStyle = getComputedStyle(canvas).color;
  context.fillRect((W - wide) / 2, 0.95 * H, wide, H / 130);
  context.font = `${0.035 * H}px system-ui, sans-serif`;
  context.textAlign = "center";
  context.fillText(`${Number(length.toPrecision(1))} ${unit}`, W / 2, 0.935 * H);
}

function draw() {
  const moment = Number(slider.value), state = [moment, azimuth, elevation, scale].join();
  if (state === drawn) return;
  drawn = state;
  depth.fill(-Infinity);
  new Uint32Array(pixels.buffer).fill(new Uint32Array(Uint8Array.of(...scene.paper, 255).buffer)[0]);
  for (const part of scene.parts) {
    const p = project(part, moment), cells = part.cells, colors = part.corners === 3 && shade(part, p, moment);
    for (let t = 0; t < cells.length; t += part.corners) {
      if (colors) triangle(p, colors, 3 * cells[t], 3 * cells[t + 1], 3 * cells[t + 2], part.opacity);
      else segment(p, 3 * cells[t], 3 * cells[t + 1], part.color, Math.ceil(detail * part.width));
    }
  }
  context.putImageData(image, 0, 0);
  if (scene.ruler) ruler(...scene.ruler);
  element("caption").textContent = scene.captions[moment];
}

function play(on) {
  playing = on;
  started = performance.now() - (1000 * scene.seconds * slider.value) / moments;
  element("play").textContent = on ? "Pause" : "Play";
}

function tick() {
  if (playing) slider.value = Math.floor(((performance.now() - started) / 1000 / scene.seconds) * moments) % moments;
  draw();
  requestAnimationFrame(tick);
}

slider.max = moments - 1;
slider.hidden = element("play").hidden = moments === 1;
slider.oninput = () => (play(false), draw());
element("play").onclick = () => play(!playing);
canvas.onpointermove = (event) => {
  if (!event.buttons) return;
  azimuth -= event.movementX / 150;
  elevation = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, elevation + event.movementY / 150));
};
canvas.onwheel = (event) => (event.preventDefault(), (scale *= event.deltaY > 0 ? 1 / 1.1 : 1.1));
for (const [name, color] of scene.legend) {
  const entry = element("legend").appendChild(document.createElement("b"));
  entry.textContent = name;
  Object.assign(entry.style, { color, marginRight: "10px" });
}
element("scale").hidden = !scene.scale;
if (scene.scale) {
  ["label", "low", "high"].forEach((id, i) => (element(id).textContent = scene.scale[i]));
  element("bar").style.background = `linear-gradient(to right, ${scene.palette.map((c) => `rgb(${c})`)})`;
}
play(moments > 1 && !matchMedia("(prefers-reduced-motion: reduce)").matches);
tick();
