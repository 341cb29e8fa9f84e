// The rotating view. Frames cover half a turn; the other half is their mirror images.
const halfTurn = JSON.parse(document.getElementById("frames").textContent);
const steps = 2 * halfTurn.length;
const stage = document.querySelector("#turning .stage");
const slider = document.getElementById("angle");
const play = document.getElementById("play");
let timer = null;

function show(step) {
  step = ((step % steps) + steps) % steps;
  const frame = halfTurn[step % halfTurn.length];
  const mirrored = step >= halfTurn.length;
  slider.value = step;
  stage.classList.toggle("mirrored", mirrored);
  stage.querySelector(".scan").src = frame.scan;
  stage.querySelector(".overlay").src = frame.overlay;
  stage.querySelector(".mark.left").textContent = frame.marks[mirrored ? 1 : 0];
  stage.querySelector(".mark.right").textContent = frame.marks[mirrored ? 0 : 1];
  stage.querySelector("figcaption").textContent = `${Math.round((360 * step) / steps)}° · drag to turn`;
  stage.querySelectorAll(".spot").forEach((spot, index) => {
    const x = frame.spots[index][0];
    spot.style.left = `${mirrored ? 100 - x : x}%`;
  });
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(() => show(slider.valueAsNumber + 1), 110) : null;
  play.textContent = playing ? "Stop" : "Rotate";
}

play.onclick = () => setPlaying(timer === null);
slider.oninput = () => {
  setPlaying(false);
  show(slider.valueAsNumber);
};
stage.onpointerdown = (down) => {
  setPlaying(false);
  const start = slider.valueAsNumber;
  window.onpointermove = (move) => show(start - Math.round((move.clientX - down.clientX) / 14));
};
window.onpointerup = window.onpointercancel = () => (window.onpointermove = null);
show(0);
