// Picking an artery, in the legend, the table or the projection, shows it and its diameter along its length.
export function offerPicking(view) {
  const buttons = [...document.querySelectorAll("[data-artery]")];
  const courses = [...document.querySelectorAll("[data-course]")];
  const probe = view.stage.querySelector(".probe");
  if (!buttons.length) return;

  function toggle(artery) {
    view.picked = artery === view.picked ? 0 : artery;
    for (const button of buttons) button.ariaPressed = Number(button.dataset.artery) === view.picked;
    for (const course of courses) course.hidden = Number(course.dataset.course) !== view.picked;
    probe.hidden = true;
    view.draw();
    if (view.picked) view.section.scrollIntoView({ block: "nearest" });
  }

  for (const button of buttons) button.onclick = () => toggle(Number(button.dataset.artery));
  view.canvas.onclick = ({ offsetX, offsetY }) =>
    toggle(view.projector.arteryAt(offsetX / view.canvas.clientWidth, offsetY / view.canvas.clientHeight));

  for (const course of courses) {
    const line = course.querySelector("polyline");
    const places = JSON.parse(course.dataset.places);
    const follow = (event) => {
      const along = new DOMPoint(event.clientX, event.clientY).matrixTransform(line.getScreenCTM().inverse()).x;
      const last = places.length - 1;
      const at = Math.max(0, Math.min(last, Math.round((last * along) / line.points[last].x)));
      const { x, y } = line.points[at];
      course.querySelector("output").value = `${y.toFixed(1)} mm wide at ${x.toFixed(0)} mm`;
      probe.dataset.place = JSON.stringify(places[at]);
      probe.hidden = false;
      view.put(probe);
    };
    for (const type of ["pointerdown", "pointermove"]) line.ownerSVGElement.addEventListener(type, follow);
  }
}
