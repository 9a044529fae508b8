# mypy: disable-error-code="no-untyped-def"
"""Triton kernels for the filter. Scores live in registers and are never written out.

Tokens are contiguous `[B, HEADS, tokens, WIDTH]` in class order. Triton reads annotations as kernel types, so only
its constants carry them.
"""

import triton
import triton.language as tl

UNLABELLED = tl.constexpr(255)
LIFT = tl.constexpr(1024.0)  # Raises typical weights into float16's normal range for the value product.
RUN_TILES = tl.constexpr(31)  # The bits of an int32, without its sign


@triton.jit
def _load_tokens(tokens, frame_head, positions, count, WIDTH: tl.constexpr, PADDED: tl.constexpr):
    channels = tl.arange(0, PADDED)
    offsets = (frame_head * count + positions[:, None]) * WIDTH + channels[None, :]
    return tl.load(tokens + offsets, mask=(positions[:, None] < count) & (channels[None, :] < WIDTH), other=0.0)


@triton.jit
def log_normalisers(
    queries,
    keys,
    normalisers,
    query_count,
    key_count,
    scale,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    """Each row's base-2 log-sum-exp over all keys, into `normalisers` `[B, HEADS, N]`."""
    rows, frame_head = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.program_id(1).to(tl.int64)
    q = _load_tokens(queries, frame_head, rows, query_count, WIDTH, PADDED)
    peak, total = tl.full([ROWS], float("-inf"), tl.float32), tl.zeros([ROWS], tl.float32)
    for start in range(0, key_count, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)
        k = _load_tokens(keys, frame_head, columns, key_count, WIDTH, PADDED)
        scores = tl.where(columns[None, :] < key_count, tl.dot(q, tl.trans(k)) * scale, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        total = total * tl.exp2(peak - new_peak) + tl.sum(tl.exp2(scores - new_peak[:, None]), 1)
        peak = new_peak
    tl.store(normalisers + frame_head * query_count + rows, peak + tl.log2(total), mask=rows < query_count)


@triton.jit
def _load_queries(queries, normalisers, frame_head, rows, count, WIDTH: tl.constexpr, PADDED: tl.constexpr):
    normaliser = tl.load(normalisers + frame_head * count + rows, mask=rows < count, other=0.0)
    return _load_tokens(queries, frame_head, rows, count, WIDTH, PADDED), normaliser


@triton.jit
def _sharpened(q, normaliser, k, key_count, scale, contrast):
    weights = tl.exp2(tl.dot(q, tl.trans(k)) * scale - normaliser[:, None])
    return tl.minimum(tl.maximum(contrast * weights - (contrast - 1) / key_count, 0.0), 1.0)


@triton.jit
def filtered_products(
    queries,
    keys,
    values,
    normalisers,
    query_labels,
    key_labels,
    key_starts,
    taus,
    result,
    query_count,
    key_count,
    scale,
    contrast,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    """Eq. 8-12, added into `result` `[B, HEADS, N, WIDTH + 1]`, visiting only the keys of these rows' classes.

    The mask needs the mean over heads, so each tile is scored twice. All heads' sums would not fit in registers, but
    the masks of a run of tiles do, at one bit each. Each head then sums over the run, and touches `result` once.
    """
    rows, frame = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.program_id(1).to(tl.int64)
    real = rows < query_count
    row_labels = tl.load(query_labels + frame * query_count + rows, mask=real, other=UNLABELLED)
    starts = key_starts + frame * (UNLABELLED + 1)
    first = tl.load(starts + tl.min(row_labels)).to(tl.int32)
    end = tl.load(starts + tl.max(tl.where(row_labels < UNLABELLED, row_labels + 1, 0))).to(tl.int32)
    summed_tau = tl.load(taus + frame) * HEADS
    channels = tl.arange(0, PADDED)
    wanted = real[:, None] & (channels[None, :] < WIDTH)

    for run_start in range(first, end, RUN_TILES * COLUMNS):
        tile_count = tl.minimum(tl.cdiv(end - run_start, COLUMNS), RUN_TILES)
        masks = tl.zeros([ROWS, COLUMNS], tl.int32)
        for tile in range(tile_count):
            columns = run_start + tile * COLUMNS + tl.arange(0, COLUMNS)
            column_labels = tl.load(key_labels + frame * key_count + columns, mask=columns < end, other=-1)
            summed = tl.zeros([ROWS, COLUMNS], tl.float32)
            for head in range(HEADS):
                frame_head = frame * HEADS + head
                q, normaliser = _load_queries(queries, normalisers, frame_head, rows, query_count, WIDTH, PADDED)
                k = _load_tokens(keys, frame_head, columns, key_count, WIDTH, PADDED)
                summed += _sharpened(q, normaliser, k, key_count, scale, contrast)
            masks |= tl.where((summed > summed_tau) & (row_labels[:, None] == column_labels[None, :]), 1 << tile, 0)

        for head in range(HEADS):
            frame_head = frame * HEADS + head
            q, normaliser = _load_queries(queries, normalisers, frame_head, rows, query_count, WIDTH, PADDED)
            style, alpha = tl.zeros([ROWS, PADDED], tl.float32), tl.zeros([ROWS], tl.float32)
            for tile in range(tile_count):
                columns = run_start + tile * COLUMNS + tl.arange(0, COLUMNS)
                k = _load_tokens(keys, frame_head, columns, key_count, WIDTH, PADDED)
                v = _load_tokens(values, frame_head, columns, key_count, WIDTH, PADDED)
                weights = _sharpened(q, normaliser, k, key_count, scale, contrast)
                weights = tl.where((masks & (1 << tile)) != 0, weights, 0.0)
                style = tl.dot((weights * LIFT).to(v.dtype), v, style)
                alpha += tl.sum(weights, 1)
            # No other program owns these rows, so the order of the additions, and the result, is repeatable.
            own = result + (frame_head * query_count + rows) * (WIDTH + 1)
            tl.atomic_add(own[:, None] + channels[None, :], style / LIFT, mask=wanted, sem="relaxed")
            tl.atomic_add(own + WIDTH, alpha, mask=real, sem="relaxed")
