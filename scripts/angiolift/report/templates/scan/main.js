import { Block } from "block.js";
import { offerPicking } from "picking.js";
import { Projector } from "projector.js";
import { SliceViewer } from "slices.js";
import { TurningView } from "turning.js";

const { cloud, colours, oriented } = JSON.parse(document.getElementById("data").textContent);

// A page that was sent alone has no index beside it.
const index = document.getElementById("index");
const decoded = (path) => unescape(path); // unlike decodeURI, it takes names that are not UTF-8
if (index && decoded(location.pathname).endsWith(`/${decoded(index.dataset.back)}`)) {
  index.href = index.dataset.there;
  index.hidden = false;
}

const projector = await Projector.of(cloud, colours);
offerPicking(new TurningView(document.getElementById("turning"), projector, oriented));

for (const form of document.querySelectorAll(".slices")) {
  const block = await Block.of(JSON.parse(form.querySelector("script").textContent));
  const viewer = new SliceViewer(form, block, { colours, oriented });
  const stops = [...form.parentElement.querySelectorAll("[data-stop][data-place]")];
  for (const stop of stops) {
    const visit = () => {
      for (const other of stops) other.ariaPressed = other === stop;
      viewer.goTo(JSON.parse(stop.dataset.place), 2);
    };
    stop.onclick = visit;
    document.querySelector(`[data-segment="${stop.dataset.stop}"]`).onclick = visit;
  }
}
document.body.dataset.ready = "";
