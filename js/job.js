import { api } from "../../scripts/api.js";
import { button, element } from "./element.js";
import { address, published } from "./files.js";
import { Note } from "./note.js";

// ASTAD Save Dataset's view: one bar for the whole job, then its totals and its report.
export class Job {
  static queueIsEmpty = true;

  constructor() {
    this.bar = element("progress", { ariaLabel: "Frames done" });
    this.stop = button("Stop", () => this.cancel(), { hidden: true });
    this.progress = element("header", { hidden: true }, this.bar, this.stop);
    this.note = new Note();
    this.link = element("a", { hidden: true, onclick: (event) => this.showReport(event) }, "Open the report");
    this.root = element("div", { className: "astad astad-job" }, this.progress, this.link, this.note.root);
  }

  show({ text, astad_job: [job] = [] }) {
    this.job = job;
    this.note.show({ text });
    this.progress.hidden = !job?.total;
    if (job?.total) Object.assign(this.bar, { max: job.total, value: job.done });
    this.link.hidden = !job?.report;
    if (job?.report) this.link.href = address(job.report);
    this.stop.hidden = !job?.chain;
    if (Job.queueIsEmpty) this.idle();
  }

  // A job's next chunk is queued before the last one ends, so an empty queue means that it has stopped.
  idle() {
    if (this.stop.hidden) return;
    this.stop.hidden = true;
    this.note.root.append("\nStopped. Press Run to resume.");
  }

  cancel() {
    if (!this.stop.hidden) return api.fetchApi(`/astad/stop/${this.job.chain}`, { method: "POST" });
  }

  // ComfyUI serves HTML only as a download, so it is shown in a frame that may run no script.
  async showReport(event) {
    event.preventDefault();
    const file = await published(this.job.report);
    if (!file) return this.note.root.append("\nThe server has restarted. Open report.html in the folder, or press Run.");
    const frame = element("iframe", { title: "Report", sandbox: "", srcdoc: await file.text() });
    const save = element("a", { href: this.link.href, download: "report.html" }, "Download");
    const close = button("Close", () => dialog.close(), { className: "astad-right" });
    const properties = { className: "astad astad-report", onclose: () => dialog.remove() };
    const dialog = element("dialog", properties, element("header", {}, save, close), frame);
    document.body.append(dialog);
    dialog.showModal();
  }
}
