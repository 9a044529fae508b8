// Shows what the nodes report, and edits their inputs. Workflows run the same without it.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { Compare } from "./compare.js";
import { Editor } from "./editor.js";
import { element } from "./element.js";
import { allNodes, attach, nodeRunningAs, widgetOf } from "./host.js";
import { Job } from "./job.js";
import { explainDroppedMask } from "./masks.js";
import { Note } from "./note.js";
import { dismiss, notify } from "./notice.js";
import { Uploads } from "./uploads.js";

const VIEWER_SIZE = [640, 560];
const addNote = (node) => attach(node, new Note(), 64);

function addViewer(node, view) {
  attach(node, view, 340);
  node.setSize(VIEWER_SIZE);
}

// A workflow that was saved without `trust_labels` has the upload button's value in its place.
function keepTrustBoolean(node) {
  const [widget, earlier] = [widgetOf(node, "trust_labels"), node.onConfigure];
  node.onConfigure = function (...values) {
    earlier?.apply(this, values);
    widget.value = widget.value === true;
  };
}

const SET_UP = {
  ASTADBuildBank: addNote,
  ASTADCompare: (node) => addViewer(node, new Compare()),
  ASTADCorrectLabels: (node) => addViewer(node, new Editor(node)),
  ASTADDinoPriorExtractor: addNote,
  ASTADGap: (node) => attach(node, new Note(true), 64),
  ASTADLoadLabels: keepTrustBoolean,
  ASTADLoadPhotos: (node) => attach(node, new Uploads(node), 104, 104),
  ASTADOpenDataset: addNote,
  ASTADSaveDataset: (node) => attach(node, new Job(), 120),
  ASTADScoreLabels: (node) => attach(node, new Note(true), 64),
  ASTADTrainSegmenter: addNote,
};

function showRefusal({ detail: { node_id: id, node_type: type, exception_message: message } }) {
  const node = nodeRunningAs(id);
  if (!type?.startsWith("ASTAD") || node?.comfyClass !== type) return;
  node.astadView?.refused?.();
  notify(node, message.trim());
}

function noteQueue({ detail }) {
  Job.queueIsEmpty = !detail?.exec_info.queue_remaining;
  if (detail && Job.queueIsEmpty) for (const node of allNodes()) node.astadView?.idle?.();
}

// ComfyUI's cancel button reaches only the prompt that it knows of, and a job may already be at its next.
function stopJobsOnCancel() {
  const interrupt = api.interrupt;
  api.interrupt = function (...values) {
    for (const node of allNodes()) node.astadView?.cancel?.();
    return interrupt.apply(this, values);
  };
}

app.registerExtension({
  name: "astad",

  init() {
    document.head.append(element("link", { rel: "stylesheet", href: new URL("astad.css", import.meta.url) }));
  },

  setup() {
    api.addEventListener("execution_error", showRefusal);
    api.addEventListener("status", noteQueue);
    api.addEventListener("promptQueueing", dismiss);
    stopJobsOnCancel();
    window.addEventListener("pointerup", explainDroppedMask, { capture: true });
  },

  nodeCreated(node) {
    SET_UP[node.comfyClass]?.(node);
  },

  // Coming back to a workflow's tab rebuilds its nodes. Inside a subgraph, the key is "subgraph id:node id".
  onNodeOutputsUpdated(outputs) {
    for (const [key, output] of Object.entries(outputs)) {
      const [id, subgraph] = key.split(":").reverse();
      (app.rootGraph.subgraphs.get(subgraph) ?? app.rootGraph).getNodeById(id)?.astadView?.show?.(output ?? {});
    }
  },
});
