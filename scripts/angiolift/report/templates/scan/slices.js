// The controls of three planes through one block.
import { onDrag } from "drag.js";
import { Plane } from "plane.js";

const STEP_OF_KEY = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1 };

export class SliceViewer {
  constructor(form, block, look) {
    Object.assign(this, { block, controls: form.elements });
    this.planes = [...form.querySelectorAll(".plane")].map((element) => new Plane(element, block, look));
    for (const plane of this.planes) this.#listenTo(plane);
    form.querySelector(".controls").oninput = ({ target }) => {
      if (target.name === "zoom") this.focus = [...this.cursor];
      this.#draw();
    };
    this.controls.again.onclick = () => {
      form.reset();
      this.goTo(block.centre, 1);
    };
    this.goTo(block.centre, 1);
  }

  goTo(place, zoom) {
    this.controls.zoom.value = zoom;
    this.focus = [...place];
    this.#point(place);
  }

  #point(place) {
    this.cursor = place.map((index, axis) => Math.max(0, Math.min(this.block.shape[axis] - 1, index)));
    this.#draw();
  }

  #listenTo(plane) {
    const { canvas, axis, element } = plane;
    const slider = element.querySelector("input");
    const showSlice = (slice) => {
      this.controls.mip.checked = false;
      this.#point(this.cursor.with(axis, slice));
    };
    const step = (slices) => showSlice(Math.round(this.cursor[axis]) + slices);
    const moved = (place, across, down) =>
      plane.voxelsOf(across, down, this.controls.zoom.valueAsNumber).map((move, other) => place[other] + move);

    slider.max = this.block.shape[axis] - 1;
    slider.oninput = () => showSlice(slider.valueAsNumber);
    for (const button of element.querySelectorAll("button")) button.onclick = () => step(Number(button.value));
    canvas.onkeydown = (event) => {
      if (!(event.key in STEP_OF_KEY)) return;
      event.preventDefault();
      step(STEP_OF_KEY[event.key]);
    };
    // Only once the plane is clicked, or the page could not be scrolled past it.
    canvas.onwheel = (event) => {
      if (document.activeElement !== canvas || event.ctrlKey) return;
      event.preventDefault();
      step(-Math.sign(event.deltaY));
    };
    canvas.onpointerleave = ({ pointerType }) => pointerType === "mouse" && canvas.blur();
    canvas.onclick = ({ offsetX, offsetY }) => {
      const half = canvas.clientWidth / 2;
      this.#point(moved(this.focus, offsetX - half, offsetY - half).with(axis, this.cursor[axis]));
    };
    onDrag(canvas.parentElement, () => {
      const start = this.focus;
      return (across, down) => {
        this.focus = moved(start, -across, -down);
        this.#draw();
      };
    });
  }

  #draw() {
    const { cursor, focus, controls } = this;
    const [zoom, width, level] = ["zoom", "window", "level"].map((name) => controls[name].valueAsNumber);
    const [overlay, mip] = [controls.overlay.checked, controls.mip.checked];
    for (const plane of this.planes) {
      plane.element.querySelector("input").value = Math.round(cursor[plane.axis]);
      plane.draw({ cursor, focus, zoom, overlay, mip, black: level - width / 2, white: level + width / 2 });
    }
  }
}
