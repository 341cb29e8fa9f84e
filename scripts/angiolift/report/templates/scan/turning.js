// The projection that the reader turns.
import { onDrag } from "drag.js";
import { placeNumbers } from "markers.js";
import { drawMarks } from "marks.js";

const DEGREES_PER_PIXEL = 0.5;

export class TurningView {
  turn = 0;
  tip = 0;
  picked = 0;
  #timer = null;

  constructor(section, projector, oriented) {
    Object.assign(this, { section, projector, oriented });
    this.stage = section.querySelector(".stage");
    this.canvas = section.querySelector("canvas");
    this.controls = section.querySelector("form").elements;
    const { angle, overlay, markers, play } = this.controls;
    angle.oninput = () => this.#stopAt(angle.valueAsNumber, this.tip);
    for (const box of [overlay, markers]) box?.addEventListener("input", () => this.draw());
    play.onclick = () => this.#setPlaying(this.#timer === null);
    for (const button of section.querySelectorAll("[data-turn]")) {
      button.onclick = () => this.#stopAt(Number(button.dataset.turn), Number(button.dataset.tip));
    }
    onDrag(this.stage, () => {
      const { turn, tip } = this;
      return (across, down) => this.#stopAt(turn - DEGREES_PER_PIXEL * across, tip - DEGREES_PER_PIXEL * down);
    });
    new ResizeObserver(() => placeNumbers(this.stage)).observe(this.stage);
    this.draw();
  }

  draw() {
    const { projector, canvas, stage } = this;
    projector.aim(this.turn, this.tip);
    Object.assign(canvas, { width: projector.width, height: projector.height });
    canvas.getContext("2d").putImageData(projector.draw(this.controls.overlay.checked, this.picked), 0, 0);
    stage.style.setProperty("--shape", projector.width / projector.height);
    stage.querySelector("figcaption").textContent = `MIP without the scalp, ${Math.round(this.turn)}°`;
    this.controls.angle.value = this.turn;
    if (this.oriented) drawMarks(stage, projector.right, projector.up);
    for (const element of stage.querySelectorAll("[data-place]")) this.put(element);
    placeNumbers(stage);
  }

  // Moves an element to where its place appears.
  put(element) {
    const [x, y] = this.projector.locate(JSON.parse(element.dataset.place));
    Object.assign(element.style, { left: `${100 * x}%`, top: `${100 * y}%` });
  }

  #stopAt(turn, tip) {
    this.#setPlaying(false);
    this.turn = ((turn % 360) + 360) % 360;
    this.tip = Math.max(-90, Math.min(90, tip));
    this.draw();
  }

  #setPlaying(playing) {
    clearInterval(this.#timer);
    const advance = () => {
      this.turn = (this.turn + 3) % 360;
      this.draw();
    };
    this.#timer = playing ? setInterval(advance, 60) : null;
    this.controls.play.textContent = playing ? "Stop" : "Rotate";
  }
}
