// Draws one plane of a block: its greys, the mask's outline, the cross and a scale.
import { drawMarks } from "marks.js";

const AXES = { Axial: 2, Coronal: 1, Sagittal: 0 };
const LEFT_OUT = [24, 40, 72];
const unit = (axis, sign) => [0, 1, 2].map((other) => (other === axis ? sign : 0));

export class Plane {
  constructor(element, block, { colours, oriented }) {
    Object.assign(this, { element, block, colours, name: element.dataset.plane });
    this.axis = AXES[this.name];
    this.axes = [0, 1, 2].filter((axis) => axis !== this.axis);
    this.canvas = element.querySelector("canvas");
    if (oriented) drawMarks(element, unit(this.axes[0], -1), unit(this.axes[1], 1));
  }

  // How many voxels a move of so many pixels on the screen is, along each axis of the block.
  voxelsOf(across, down, zoom) {
    const perPixel = this.block.side / zoom / this.canvas.clientWidth;
    const moves = [0, 0, 0];
    this.axes.forEach((axis, n) => {
      moves[axis] = (-[across, down][n] * perPixel) / this.block.spacing[axis];
    });
    return moves;
  }

  // `focus` is the place in the middle of the picture, and `cursor` the one that all three planes pass through.
  draw({ cursor, focus, zoom, black, white, overlay, mip }) {
    const { block, axis, canvas } = this;
    const [slice, count] = [Math.round(cursor[axis]), block.shape[axis]];
    const cut = mip ? block.cut(axis, 0, count - 1) : block.cut(axis, slice, slice);
    const perMm = (canvas.width * zoom) / block.side;
    const sizes = this.axes.map((other) => perMm * block.spacing[other]);
    const toPixels = (place) =>
      this.axes.map((other, n) => canvas.width / 2 - (place[other] - focus[other]) * sizes[n]);
    const corner = toPixels(block.shape.map((side) => side - 0.5));

    const context = canvas.getContext("2d");
    context.reset();
    context.imageSmoothingQuality = "high";
    context.drawImage(greys(cut, black, white), ...corner, cut.width * sizes[0], cut.height * sizes[1]);
    if (overlay) this.#outline(context, cut, new DOMMatrix([sizes[0], 0, 0, sizes[1], ...corner]));
    drawCross(context, ...toPixels(cursor));
    drawScale(context, perMm);
    this.element.querySelector("figcaption").textContent = mip
      ? `${this.name} MIP, ${Math.round(count * block.spacing[axis])} mm`
      : `${this.name} ${slice + 1}/${count}`;
  }

  #outline(context, { width, height, arteries }, toPixels) {
    const paths = new Map();
    arteries.forEach((artery, at) => {
      if (!artery) return;
      const [x, y] = [at % width, Math.floor(at / width)];
      if (!paths.has(artery)) paths.set(artery, []);
      const edges = paths.get(artery);
      if (x > 0 && arteries[at - 1] !== artery) edges.push(`M${x} ${y}v1`);
      if (x < width - 1 && arteries[at + 1] !== artery) edges.push(`M${x + 1} ${y}v1`);
      if (y > 0 && arteries[at - width] !== artery) edges.push(`M${x} ${y}h1`);
      if (y < height - 1 && arteries[at + width] !== artery) edges.push(`M${x} ${y + 1}h1`);
    });
    Object.assign(context, { lineWidth: 2, lineCap: "square" });
    for (const [artery, edges] of paths) {
      const path = new Path2D();
      path.addPath(new Path2D(edges.join("")), toPixels);
      context.strokeStyle = `rgb(${this.colours[artery]})`;
      context.stroke(path);
    }
  }
}

function greys({ width, height, grey }, black, white) {
  const image = new ImageData(width, height);
  grey.forEach((value, at) => {
    const level = (255 * (value - black)) / (white - black);
    for (let part = 0; part < 3; part++) image.data[4 * at + part] = value ? level : LEFT_OUT[part];
    image.data[4 * at + 3] = 255;
  });
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// Open in the middle, to hide nothing of the place that it points at.
function drawCross(context, x, y) {
  Object.assign(context, { strokeStyle: "#7fe3ffcc", lineWidth: 1.5 });
  context.stroke(new Path2D(`M${x - 80} ${y}h40m80 0h40M${x} ${y - 80}v40m0 80v40`));
}

function drawScale(context, perMm) {
  const mm = [10, 5, 2].find((length) => length * perMm < 130) ?? 1;
  const bottom = context.canvas.height - 12;
  Object.assign(context, { fillStyle: "#fff", font: "20px sans-serif", shadowColor: "#000", shadowBlur: 4 });
  context.fillRect(12, bottom, mm * perMm, 3);
  context.fillText(`${mm} mm`, 12, bottom - 6);
}
