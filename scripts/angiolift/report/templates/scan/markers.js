// Puts each finding's number beside its ring, where it covers no other number.
const APART = 27;
const EDGE = 13;

function* offsets() {
  for (let reach = 26; reach < 200; reach += 20) {
    for (let step = 0; step < 12; step++) yield { reach, bearing: ((step - 1.5) * Math.PI) / 6 };
  }
}

export function placeNumbers(stage) {
  const frame = stage.getBoundingClientRect();
  const spots = [...stage.querySelectorAll(".spot")];
  const rings = spots.map((spot) => spot.getBoundingClientRect());
  const taken = [...rings];
  const isFree = (x, y) =>
    Math.min(x - frame.left, frame.right - x, y - frame.top, frame.bottom - y) >= EDGE &&
    taken.every((other, n) =>
      n < rings.length
        ? Math.hypot(other.x - x, other.y - y) >= 22
        : Math.max(Math.abs(other.x - x), Math.abs(other.y - y)) >= APART,
    );

  spots.forEach((spot, n) => {
    for (const { reach, bearing } of offsets()) {
      const [across, down] = [reach * Math.cos(bearing), reach * Math.sin(bearing)];
      if (!isFree(rings[n].x + across, rings[n].y + down)) continue;
      taken.push({ x: rings[n].x + across, y: rings[n].y + down });
      spot.style.setProperty("--reach", `${reach}px`);
      spot.style.setProperty("--bearing", `${bearing}rad`);
      Object.assign(spot.firstElementChild.style, { left: `${across}px`, top: `${down}px` });
      break;
    }
  });
}
