"""Compiled loops behind the indicators. Missing is NaN, and each `out` arrives full of it."""

import math

import numpy as np
from numba import njit

kernel = njit(cache=True, nogil=True, error_model="numpy")


@kernel
def deviation(values: np.ndarray, window: int, scale: float, out: np.ndarray) -> None:
    """The sample deviation of each window, times `scale`.

    The sums slide, and start afresh once a window, so that an outlier's rounding cannot linger.
    """
    run = repeats = slides = 0
    origin = total = squares = 0.0
    for row in range(len(values)):
        value = values[row]
        if not math.isfinite(value):
            run = slides = 0
            continue
        repeats = repeats + 1 if run and value == values[row - 1] else 1
        run += 1
        if run < window:
            continue
        if slides == 0:
            origin, total, squares, slides = value, 0.0, 0.0, window
            for earlier in values[row + 1 - window : row]:
                total += earlier - origin
                squares += (earlier - origin) ** 2
        else:
            new, old = value - origin, values[row - window] - origin
            total += new - old
            squares += (new - old) * (new + old)
        slides -= 1
        spread = max(squares - total * total * (1 / window), 0.0) if repeats < window else 0.0
        out[row] = scale * math.sqrt(spread * (1 / (window - 1)))


@kernel
def garch(
    returns: np.ndarray,
    omega: float,
    alpha: float,
    beta: float,
    horizon: int,
    warm_up: int,
    out: np.ndarray,
) -> None:
    """The GARCH(1, 1) forecast. A NaN `omega` targets the mean square of the returns so far."""
    persistence = alpha + beta
    kept = persistence ** (horizon - 1)
    added = (1 - kept) / (1 - persistence)
    seen, squares, variance, constant = 0, 0.0, 0.0, omega
    for row in range(len(returns)):
        square = returns[row] ** 2
        if not math.isfinite(square):
            variance = constant + persistence * variance
            continue
        seen += 1
        squares += square
        if math.isnan(omega):
            constant = (1 - persistence) * squares / seen
        if seen < warm_up:
            variance = squares / seen
        else:
            variance = constant + alpha * square + beta * variance
            out[row] = math.sqrt(constant * added + kept * variance)


@kernel
def entropy(values: np.ndarray, window: int, bins: int, out: np.ndarray) -> None:
    counts = np.zeros(bins, dtype=np.int64)
    bits = np.zeros(window + 1)
    for count in range(1, window + 1):
        bits[count] = count / window * math.log2(window / count)
    run = 0
    for row in range(len(values)):
        run = run + 1 if math.isfinite(values[row]) else 0
        if run < window:
            continue
        recent = values[row + 1 - window : row + 1]
        low = high = recent[0]
        for value in recent:
            low, high = min(low, value), max(high, value)
        width = high - low if high > low else 1.0
        for value in recent:
            counts[min(int((value - low) / width * bins), bins - 1)] += 1
        out[row] = 0.0
        for slot in range(bins):
            out[row] += bits[counts[slot]]
            counts[slot] = 0


@kernel
def log_rescaled_range(returns: np.ndarray, span: int, length: int, out: np.ndarray) -> None:
    """The log of the mean R/S of the blocks of `length` that fit in the last `span` returns.

    Blocks are counted back from the current row. A constant block has no R/S and is left out.
    """
    ratios = np.zeros(len(returns))
    run = 0
    for row in range(len(returns)):
        run = run + 1 if math.isfinite(returns[row]) else 0
        if run < length:
            continue
        block = returns[row + 1 - length : row + 1]
        mean = path = low = high = squares = 0.0
        for value in block:
            mean += value
        mean /= length
        for value in block:
            path += value - mean
            squares += (value - mean) ** 2
            low, high = min(low, path), max(high, path)
        if squares > 1e-26:
            ratios[row] = (high - low) / math.sqrt(squares / length)
        if run >= span:
            total = count = 0.0
            for back in range(span // length):
                total += ratios[row - back * length]
                count += ratios[row - back * length] > 0
            out[row] = math.log(total / count)


@kernel
def path_over_range(
    high: np.ndarray, low: np.ndarray, close: np.ndarray, window: int, out: np.ndarray
) -> None:
    """The window's summed true range, over the distance from its lowest low to its highest high."""
    true_ranges = np.zeros(window)
    run = slot = 0
    for row in range(1, len(close)):
        run = run + 1 if math.isfinite(high[row] + low[row] + close[row - 1]) else 0
        slot = slot + 1 if slot + 1 < window else 0
        true_ranges[slot] = max(high[row], close[row - 1]) - min(low[row], close[row - 1])
        if run < window:
            continue
        path, top, bottom = 0.0, high[row], low[row]
        for back in range(window):
            # An unsigned index spares numba's check for counting from the end.
            earlier = np.uint64(row - back)
            path += true_ranges[back]
            top = high[earlier] if high[earlier] > top else top
            bottom = low[earlier] if low[earlier] < bottom else bottom
        if top > bottom:
            out[row] = path / (top - bottom)


@kernel
def adx(high: np.ndarray, low: np.ndarray, window: int, out: np.ndarray) -> None:
    """Wilder's average directional index. The true range cancels out of it."""
    run, plus, minus, average = 0, 0.0, 0.0, 0.0
    decay = 1 - 1 / window
    for row in range(1, len(high)):
        up, down = high[row] - high[row - 1], low[row - 1] - low[row]
        if not math.isfinite(up + down):
            run, plus, minus, average = 0, 0.0, 0.0, 0.0
            continue
        run += 1
        kept = decay if run > window else 1.0
        plus = kept * plus + max(up, 0.0) * (up > down)
        minus = kept * minus + max(down, 0.0) * (down > up)
        if run >= window:
            direction = 100 * abs(plus - minus) / (plus + minus) if plus + minus > 0 else 0.0
            average = (decay if run >= 2 * window else 1.0) * average + direction * (1 / window)
            if run >= 2 * window - 1:
                out[row] = average


@kernel
def mean_excess(values: np.ndarray, short: int, long: int, out: np.ndarray) -> None:
    """The mean of the last `short` values less that of the last `long`: 0 if they are constant."""
    for row in range(long - 1, len(values)):
        recent = total = 0.0
        for earlier in range(np.uint64(row + 1 - short), np.uint64(row)):
            recent += values[earlier] - values[row]
        for earlier in range(np.uint64(row + 1 - long), np.uint64(row + 1 - short)):
            total += values[earlier] - values[row]
        out[row] = recent / short - (recent + total) / long


@kernel
def share_between(
    values: np.ndarray, floor: float, ceiling: float, window: int, out: np.ndarray
) -> None:
    """Each window's share of values that are at least `floor` and under `ceiling`."""
    run = inside = 0
    for row in range(len(values)):
        if math.isnan(values[row]):
            run = inside = 0
            continue
        run += 1
        inside += (values[row] >= floor) & (values[row] < ceiling)
        if run > window:
            inside -= (values[row - window] >= floor) & (values[row - window] < ceiling)
        if run >= window:
            out[row] = inside / window
