"""Where a template's nodes go, and what the page shows when it opens."""

from typing import Any

WIDTH, GAP, TITLE = 330, 20, 30
# Nodes 2.0 draws these taller than the classic canvas does, so its heights are used for both.
SLOT, WIDGET, PADDING = 24, 28, 60
VIEW, VIEW_CORNER = (1400, 780), (75, 105)  # The part of a laptop's browser that ComfyUI's bars leave free
READABLE_SCALE = 0.7
WIDTHS = {"ASTADCompare": 580, "ASTADCorrectLabels": 580}
# Room for what a node draws below its widgets.
EXTRA_HEIGHTS = {
    "LoadImage": 270,
    "ASTADLoadLabels": 270,
    "ASTADLoadPhotos": 170,
    "PreviewImage": 230,
    "SaveImage": 230,
    "CLIPTextEncode": 50,
    "ASTADOpenDataset": 30,
    "ASTADLoadFrames": 50,
    "ASTADCompare": 440,
    "ASTADCorrectLabels": 480,
    "ASTADBuildBank": 50,
    "ASTADDinoPriorExtractor": 50,
    "ASTADSaveDataset": 170,
    "ASTADTrainSegmenter": 90,
    "ASTADScoreLabels": 380,
}

PageNode = dict[str, Any]
Row = list[tuple[str, list[PageNode]]]  # Groups side by side, each a titled column of nodes


def node_height(node_type: str, slots: int, widgets: int) -> int:
    return SLOT * slots + WIDGET * widgets + PADDING + EXTRA_HEIGHTS.get(node_type, 0)


def arrange(note: PageNode, rows: list[Row]) -> dict[str, Any]:
    """Place the nodes, with `note` above the first group. Returns the workflow's groups and its opening view.

    The view shows the first row, so that row holds what a user sets and looks at.
    """
    lines = sum(len(line) // 52 + 1 for line in note["widgets_values"][0].splitlines())
    note |= {"pos": [0, TITLE], "size": [WIDTH + 2 * GAP, 70 + 18 * lines]}
    groups: list[dict[str, Any]] = []
    corners = [(0, -GAP)]
    for row in rows:
        left, bottom = 0, corners[-1][1]
        for title, nodes in row:
            top = corners[-1][1] + GAP if groups else TITLE + note["size"][1] + GAP
            width, y = max(WIDTHS.get(node["type"], WIDTH) for node in nodes), top + 50
            for node in nodes:
                node |= {"pos": [left + GAP, y + TITLE], "size": [width, node["size"][1]]}
                y += TITLE + node["size"][1] + GAP
            bounds = [left, top, width + 2 * GAP, y - top]
            groups.append({"id": len(groups) + 1, "title": title, "bounding": bounds, "color": "#3f789e", "flags": {}})
            left, bottom = left + width + 3 * GAP, max(bottom, y)
        corners.append((left - GAP, bottom))
    fitting = min(1, *(room / needed for room, needed in zip(VIEW, corners[1], strict=True)))
    scale = round(max(READABLE_SCALE, fitting), 2)
    return {"groups": groups, "extra": {"ds": {"scale": scale, "offset": [round(at / scale) for at in VIEW_CORNER]}}}
