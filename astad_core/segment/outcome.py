"""What to tell the user of a finished run."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

from ..errors import AstadError
from ..frames.listing import spread
from ..labels.dataset import Dataset
from .processes import fastest_precision
from .runs import RunFolder, file_list, read_record, write_record
from .scoring import evaluate
from .segmenter import Segmenter
from .splits import validation_split
from .stages import Reporter

VALIDATION_FRAMES = 100  # Of each dataset. `astad evaluate` scores them all.


def outcome(run: RunFolder, segmenter: Segmenter, datasets: Sequence[Dataset], reporter: Reporter) -> str:
    """What it learnt from, its score on each dataset's validation split, and where it is. Scores join its record."""
    record = read_record(run.record)
    lines = [segmenter.recipe.note(), record.get("summary", "")]
    known, record["validation"] = record.get("validation", []), []
    for whole in filter(None, map(validation_split, datasets)):
        part = replace(whole, frames=spread(whole.frames, VALIDATION_FRAMES))
        files = file_list(part)
        if not (entry := next((entry for entry in known if entry["files"] == files), None)):
            bfloat16 = fastest_precision(segmenter.device) == "bfloat16"
            try:
                scores = evaluate(segmenter, part, track=partial(reporter.track, "validating"), bfloat16=bfloat16)
            except AstadError as error:
                raise AstadError(
                    f"The model is finished, in {run.model}, but could not be validated. {error}"
                ) from error
            entry = {**asdict(scores), "files": files}
        record["validation"].append(entry)
        lines.append(
            f"On {len(part)} of the {len(whole)} validation frames of {whole.root}: mIoU {entry['mean_iou']:.3f}, "
            f"pixel accuracy {entry['accuracy']:.3f}."
        )
    if record["validation"] != known:
        write_record(run.record, "train", record)
    return "\n".join(filter(None, [*lines, f"The model is {run.model}"]))
