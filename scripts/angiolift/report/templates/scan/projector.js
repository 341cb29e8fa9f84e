// Maximum intensity projections of the cloud of cloud.py, with the mask in its arteries' colours.
import { unpack } from "unpack.js";

const NOT_CEREBRAL = 100;
const LONGEST_SIDE = 900;
const MARGIN_MM = 5;
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

export class Projector {
  static async of(cloud, colours) {
    const points = await unpack(cloud.moves, Int16Array);
    const grey = await unpack(cloud.grey);
    const axes = [0, 1, 2].map((axis) => points.subarray(axis * grey.length, (axis + 1) * grey.length));
    for (const axis of axes) for (let i = 1; i < axis.length; i++) axis[i] += axis[i - 1];
    return new Projector(axes, grey, await unpack(cloud.arteries), cloud.spacing, colours);
  }

  constructor(axes, grey, arteries, spacing, colours) {
    Object.assign(this, { axes, grey, arteries, spacing, colours });
    const ends = axes.map((axis) => [Math.min, Math.max].map((end) => axis.reduce((a, b) => end(a, b), axis[0] ?? 0)));
    this.centre = ends.map(([low, high]) => (low + high) / 2);
    const [x, y] = axes;
    let square = 0;
    for (let i = 0; i < x.length; i++) {
      square = Math.max(
        square,
        ((x[i] - this.centre[0]) * spacing[0]) ** 2 + ((y[i] - this.centre[1]) * spacing[1]) ** 2,
      );
    }
    const margin = MARGIN_MM + Math.max(...spacing);
    this.radius = Math.sqrt(square) + margin;
    this.halfHeight = ((ends[2][1] - ends[2][0]) * spacing[2]) / 2 + margin;
    this.pixel = Math.max(Math.min(...spacing, 0.5), (2 * Math.hypot(this.radius, this.halfHeight)) / LONGEST_SIDE);
  }

  // From the front, `turn` degrees go by way of the patient's left, and `tip` degrees towards the feet.
  aim(turn, tip) {
    const [[sin, cos], [lift, level]] = [turn, tip].map((angle) =>
      [Math.sin, Math.cos].map((f) => f((angle * Math.PI) / 180)),
    );
    this.right = [-cos, -sin, 0];
    this.up = [-sin * lift, cos * lift, level];
    this.near = [-sin * level, cos * level, -lift];
    this.width = Math.ceil((2 * this.radius) / this.pixel);
    this.height = Math.ceil((2 * (level * this.halfHeight + Math.abs(lift) * this.radius)) / this.pixel);
  }

  // Where a place on the cloud's grid appears, as shares of the picture's width and height.
  locate(place) {
    const offset = place.map((index, axis) => ((index - this.centre[axis]) * this.spacing[axis]) / this.pixel);
    return [0.5 + dot(offset, this.right) / this.width, 0.5 - dot(offset, this.up) / this.height];
  }

  // The artery in the last picture at or beside these shares of its width and height, or 0.
  arteryAt(x, y) {
    const at = Math.floor(y * this.height) * this.width + Math.floor(x * this.width);
    const beside = [0, -2, 2].flatMap((row) => [0, -2, 2].map((column) => this.front[at + row * this.width + column]));
    return beside.find(Boolean) ?? 0;
  }

  draw(overlay, picked) {
    const { brightest, nearness } = this.#project(picked);
    const image = new ImageData(this.width, this.height);
    const { data } = image;
    for (let at = 0; at < brightest.length; at++) {
      const artery = this.front[at];
      const faded = picked && artery !== picked ? 0.35 : 1;
      const colour = (overlay || artery === picked) && this.colours[artery];
      const light = colour ? 0.5 + (0.5 * brightest[at]) / 255 + 0.1 * Math.tanh(nearness[at] / this.radius) : 1;
      for (let part = 0; part < 3; part++)
        data[4 * at + part] = faded * light * (colour ? colour[part] : brightest[at]);
      data[4 * at + 3] = 255;
    }
    return image;
  }

  #project(picked) {
    const { width, height, grey, arteries } = this;
    const [x, y, z] = this.axes;
    const perVoxel = (direction, unit) => direction.map((part, axis) => (part * this.spacing[axis]) / unit);
    const [across, down, near] = [
      perVoxel(this.right, this.pixel),
      perVoxel(this.up, -this.pixel),
      perVoxel(this.near, 1),
    ];
    // A point covers as many pixels as its voxel does, so that none is left between points.
    const [wide, tall] = [across, down].map((steps) => Math.max(1, Math.hypot(...steps)));
    const left = (width - wide + 1) / 2 - dot(across, this.centre);
    const top = (height - tall + 1) / 2 - dot(down, this.centre);
    const middle = dot(near, this.centre);
    const brightest = new Uint8Array(width * height);
    const nearness = new Float32Array(width * height);
    const ranks = new Float32Array(width * height);
    const front = new Uint8Array(width * height);
    for (let i = 0; i < grey.length; i++) {
      const u = left + across[0] * x[i] + across[1] * y[i];
      const v = top + down[0] * x[i] + down[1] * y[i] + down[2] * z[i];
      const depth = near[0] * x[i] + near[1] * y[i] + near[2] * z[i] - middle;
      // The picked artery lies over the others, and they over what is no cerebral artery.
      const artery = arteries[i];
      const rank = artery && depth + 1e4 * (artery === picked ? 3 : artery === NOT_CEREBRAL ? 1 : 2);
      for (let row = v | 0, last = (v + tall) | 0; row < last; row++) {
        for (let at = row * width + (u | 0), end = row * width + ((u + wide) | 0); at < end; at++) {
          if (grey[i] > brightest[at]) brightest[at] = grey[i];
          if (rank > ranks[at]) {
            ranks[at] = rank;
            front[at] = artery;
            nearness[at] = depth;
          }
        }
      }
    }
    this.front = front;
    return { brightest, nearness };
  }
}
