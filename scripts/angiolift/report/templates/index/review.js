// Accepting and rejecting scans, by key or by button.
import { saveCsv } from "csv.js";
import { lasting, recall, remember } from "storage.js";

const DECISION_OF_KEY = { a: "accepted", r: "rejected", u: "" };
const STEP_OF_KEY = { j: 1, k: -1, arrowright: 1, arrowleft: -1 };
const keyOf = (scan) => `angiolift review ${scan.key}`;

export class Review {
  shown = []; // the scans that the keys go through
  #current = null;

  constructor(scans, tools) {
    Object.assign(this, { scans, tools });
    for (const scan of scans) {
      scan.row.onclick = ({ target }) => {
        this.#moveTo(scan);
        if (target.matches(".review button")) this.#decide(scan, target.value === scan.decision ? "" : target.value);
      };
    }
    tools.save.onclick = () =>
      saveCsv("review.csv", [
        ["name", "decision", "flags"],
        ...scans.map((scan) => [scan.name, scan.decision, scan.flags.join("; ")]),
      ]);
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("storage", () => this.#load()); // another tab has decided
    this.#load();
  }

  // Goes back to the scan that was open last.
  resume() {
    const key = recall("current");
    const scan = this.shown.find((other) => other.key === key);
    if (scan) this.#moveTo(scan);
  }

  #load() {
    for (const scan of this.scans) this.#show(scan, lasting?.getItem(keyOf(scan)) ?? "");
    this.#count();
  }

  #press(event) {
    const key = event.key.toLowerCase();
    const { target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (target === this.tools.search) {
      if (key === "enter" || key === "escape") target.blur();
      return;
    }
    if (target.form && key.startsWith("arrow")) return;
    const at = this.shown.indexOf(this.#current);
    if (key === "/") this.tools.search.focus();
    else if (key in STEP_OF_KEY) this.#moveTo(this.shown[at < 0 ? 0 : at + STEP_OF_KEY[key]]);
    else if (key === "enter" && target === this.#current?.row) target.querySelector(".name").click();
    else if (key in DECISION_OF_KEY && !event.repeat) {
      // With no scan chosen, the first press only chooses one: nothing unseen is decided.
      if (at >= 0) this.#decide(this.#current, DECISION_OF_KEY[key]);
      if (key !== "u") this.#moveTo(this.shown[at + 1]);
    } else return;
    event.preventDefault();
  }

  #moveTo(scan) {
    if (!scan) return;
    if (this.#current) this.#current.row.ariaCurrent = null;
    this.#current = scan;
    scan.row.ariaCurrent = "true";
    scan.row.focus({ preventScroll: true });
    scan.row.scrollIntoView({ block: "nearest" });
    remember("current", scan.key);
  }

  #decide(scan, decision) {
    if (decision) lasting?.setItem(keyOf(scan), decision);
    else lasting?.removeItem(keyOf(scan));
    this.#show(scan, decision);
    this.#count();
  }

  #show(scan, decision) {
    scan.decision = decision;
    for (const button of scan.row.querySelectorAll(".review button")) button.ariaPressed = button.value === decision;
  }

  #count() {
    const count = (decision) => this.scans.filter((scan) => scan.decision === decision).length;
    const caution = lasting ? "" : ". This browser will not keep them";
    this.tools.progress.value = `${count("accepted")} accepted, ${count("rejected")} rejected${caution}`;
  }
}
