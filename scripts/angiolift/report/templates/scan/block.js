// A block of slices.py, and cuts through it.
import { unpack } from "unpack.js";

export class Block {
  static async of(packed) {
    return Object.assign(new Block(), packed, {
      grey: await unpack(packed.grey),
      arteries: await unpack(packed.arteries),
    });
  }

  // The brightest voxels of the slices `first` to `last` along `axis`, with their arteries.
  // Rows and columns run against the other two axes, as a radiologist expects.
  cut(axis, first, last) {
    const { shape } = this;
    const strides = [shape[1] * shape[2], shape[2], 1];
    const [across, up] = [0, 1, 2].filter((other) => other !== axis);
    const [width, height] = [shape[across], shape[up]];
    const grey = new Uint8Array(width * height);
    const arteries = new Uint8Array(width * height);
    for (let at = 0; at < grey.length; at++) {
      const start = (width - 1 - (at % width)) * strides[across] + (height - 1 - Math.floor(at / width)) * strides[up];
      for (let slice = first; slice <= last; slice++) {
        const voxel = start + slice * strides[axis];
        if (this.arteries[voxel] && (!arteries[at] || this.grey[voxel] > grey[at])) arteries[at] = this.arteries[voxel];
        grey[at] = Math.max(grey[at], this.grey[voxel]);
      }
    }
    return { width, height, grey, arteries };
  }
}
