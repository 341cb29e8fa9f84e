// The letters at the edges of a picture, which say where the patient's sides are.

// The nearer direction comes first, as in DICOM: R, RA, AR, A.
function letters(direction) {
  return [0, 1, 2]
    .filter((axis) => Math.abs(direction[axis]) > 0.3)
    .sort((a, b) => Math.abs(direction[b]) - Math.abs(direction[a]))
    .map((axis) => (direction[axis] > 0 ? "RAS" : "LPI")[axis])
    .join("");
}

// `right` and `up` are the picture's directions, in RAS.
export function drawMarks(stage, right, up) {
  const opposite = (direction) => direction.map((part) => -part);
  const edges = { left: opposite(right), right, top: up, bottom: opposite(up) };
  for (const [edge, direction] of Object.entries(edges)) {
    stage.querySelector(`.mark.${edge}`).textContent = letters(direction);
  }
}
