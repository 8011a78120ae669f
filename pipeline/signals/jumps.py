"""The pass over daily bars that tells false jumps from real ones.

A real jump is loud and a fault is quiet: a split leaves the money traded as it was, and a change
of unit or a bad tick leaves the shares traded. Each jump is judged from the bars up to its own.
Only a return to the old level, which is dated, revises that judgement.
"""

import math

import numpy as np
from numba import njit

from panelgrove.inputs.prices.adjusting import ROUNDING

LONGEST_GAP = 62
"""After more calendar days than this without a trade, a firm's history starts afresh."""

KINDS = (
    *("split", "change of unit", "bad tick", "unexplained jump", "reused ticker", "long gap"),
    *("adjustment", "none"),
)
SPLIT, UNIT, TICK, UNEXPLAINED, REUSED, GAP, ADJUSTMENT, NONE = range(len(KINDS))
ACTIONS = ("mended", "left out", "kept")
MENDED, LEFT_OUT, KEPT = range(len(ACTIONS))

JUMP = np.dtype(
    [
        *((name, np.int64) for name in ("row", "end", "kind", "action")),
        *((name, np.float64) for name in ("step", "shares", "move", "net", "activity")),
        *((name, np.bool_) for name in ("undone", "restarts")),
    ],
    align=True,
)
"""The closes from `row` up to `end` are `step` times too high, and their volumes `shares` times.
`move` is the log return, and `net` that less the market's. If the jump is `undone`, the old level
is back at `end`, and the step of one that was kept is known only from then on."""

LARGE = math.log(1.4)
_NOTICED, _ALWAYS_LARGE, _DEVIATIONS = 1.2, math.log(5), 8
_IMPOSSIBLE_RISE, _IMPOSSIBLE_FALL = math.log(20), -math.log(50)
_QUIET, _BUSY, _HEAVY = 2.0, 3.0, 4.0
_WEEK, _MONTH, _QUARTER = 5, 21, 63
_COMMON = np.array([2, 3, 4, 5, 10, 20, 100, 1000], np.float64)
_SIMPLE = np.r_[_COMMON, 1.5, 2.5, 6, 7, 8, 12, 15, 25, 30, 40, 50, 200, 10_000]
_UNLIKE_A_CRASH = _SIMPLE[_SIMPLE > 5]


@njit(cache=True, nogil=True, error_model="numpy")
def find_jumps(
    starts: np.ndarray,
    day: np.ndarray,
    bar: tuple[np.ndarray, ...],
    market: np.ndarray,
    session: np.ndarray,
) -> np.ndarray:
    """Each firm's jumps as `JUMP` records, in the order of the bars.

    Args:
        starts: Each firm's first row, and the number of rows.
        day: Each bar's day, from 0.
        bar: The close, high, low, volume and stated previous close. An absent one is empty.
        market: The log level of the market on each day.
        session: The number of trading days up to each day.
    """
    close, _, _, volume, stated = bar
    jumps, count = np.zeros(1024, JUMP), 0
    for firm in range(len(starts) - 1):
        listed = row = starts[firm]
        oldest, stop = count, starts[firm + 1]
        while True:
            traded, row = _next_move(day, close, volume, stated, row, stop)
            if row == stop:
                break
            if count == len(jumps):
                jumps = np.concatenate((jumps, np.zeros(count, JUMP)))
            jump, move = jumps[count], math.log(close[row] / close[row - 1])
            jump.row, jump.end, jump.kind, jump.action = row, stop, NONE, KEPT
            jump.step, jump.shares, jump.move = 1.0, 1.0, move
            jump.net = move - (market[day[row]] - market[day[row - 1]])
            shares, money = _activity(close, volume, max(listed, row - _MONTH), row)
            jump.activity = min(shares, money)
            given = stated[row] / close[row - 1] if len(stated) else np.nan
            if day[row] - day[traded] > LONGEST_GAP:
                _judge_gap(jump, day[row] - day[traded], given)
                listed, oldest, count = row, count + 1, count + 1
                continue
            earlier = jumps[oldest:count]
            sigma = _deviation(close, max(listed, row - _QUARTER), row, earlier)
            if _undoes(earlier, jump, sigma):
                continue
            if _believable(given, move, sigma, session[day[row]] - session[day[row - 1]]):
                jump.kind = SPLIT if abs(math.log(given)) > math.log(_NOTICED) else ADJUSTMENT
                jump.action, jump.step = MENDED, given
            elif min(abs(move), abs(jump.net)) > _large(sigma):
                halted = session[day[row]] - session[day[traded]] >= _WEEK
                confirmed = abs(given - 1) <= ROUNDING
                _judge(jump, bar, sigma, shares, halted, confirmed, _repeats(earlier, jump, sigma))
                # So early, the bars before the jump are as likely to be the false ones.
                if row - listed < _WEEK and jump.action != KEPT:
                    jump.kind, jump.action, jump.restarts = UNEXPLAINED, LEFT_OUT, True
            _settle_volume(jump, shares)
            count += 1
    return jumps[:count]


@njit(cache=True)
def _next_move(
    day: np.ndarray, close: np.ndarray, volume: np.ndarray, stated: np.ndarray, last: int, stop: int
) -> tuple[int, int]:
    """The next row after `last` that is worth a look, or else `stop`, behind its previous trade."""
    for row in range(last + 1, stop):
        now, before = close[row], close[row - 1]
        # A close that was carried forward, with no volume or with the same, is no trade.
        if now == before and not (
            len(volume) and volume[row] > 0 and volume[row] != volume[row - 1]
        ):
            continue
        if max(now, before) >= _NOTICED * min(now, before) or day[row] - day[last] > LONGEST_GAP:
            return last, row
        if len(stated) and abs(stated[row] - before) > ROUNDING * before:
            return last, row
        last = row
    return last, stop


@njit(cache=True, error_model="numpy")
def _large(sigma: float) -> float:
    return min(max(LARGE, _DEVIATIONS * sigma), _ALWAYS_LARGE)


@njit(cache=True, error_model="numpy")
def _believable(given: float, move: float, sigma: float, days: int) -> bool:
    """Whether a stated previous close, `given` times the last one, corrects the day's move."""
    if not abs(given - 1) > ROUNDING:
        return False
    left = abs(move - math.log(given))
    # After a missing bar the stated close is that bar's, so it must explain a jump.
    return abs(move) > LARGE > left or (days <= 1 and left <= max(_large(sigma), abs(move)))


@njit(cache=True, error_model="numpy")
def _activity(close: np.ndarray, volume: np.ndarray, first: int, row: int) -> tuple[float, float]:
    """The shares and the money traded, each over its median in the rows from `first`."""
    if len(volume) == 0 or not volume[row] >= 0:
        return np.nan, np.nan
    shares, money, known = np.empty(row - first), np.empty(row - first), 0
    for at in range(first, row):
        if volume[at] > 0:
            shares[known], money[known], known = volume[at], close[at] * volume[at], known + 1
    if known < 2 * _WEEK:
        return np.nan, np.nan
    return volume[row] / _median(shares[:known]), close[row] * volume[row] / _median(money[:known])


@njit(cache=True)
def _median(values: np.ndarray) -> float:
    """The median of a few values, which it sorts. NumPy's takes a second to compile."""
    for place in range(1, len(values)):
        to, moved = place, values[place]
        while to > 0 and values[to - 1] > moved:
            values[to], to = values[to - 1], to - 1
        values[to] = moved
    return (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2


@njit(cache=True, error_model="numpy")
def _deviation(close: np.ndarray, first: int, row: int, earlier: np.ndarray) -> float:
    """The root mean square of earlier log returns, without jumps. A short history leans on 2%."""
    moves = np.empty(row - first - 1)
    for at in range(len(moves)):
        moves[at] = math.log(close[first + at + 1] / close[first + at])
    for at in range(len(earlier) - 1, -1, -1):
        jump = earlier[at]
        if jump.row <= first - _QUARTER:
            break
        if jump.kind != NONE or jump.undone:
            for false in (jump.row, jump.end):
                if first < false < row:
                    moves[false - first - 1] = 0
    squares, moved = 0.0, 0
    for move in moves:
        squares, moved = squares + move**2, moved + (move != 0)
    return math.sqrt((squares + 3 * 0.02**2) / (moved + 3))


@njit(cache=True, error_model="numpy")
def _ratio(net: float, ratios: np.ndarray, tolerance: float) -> float:
    """The one of `ratios`, or its inverse, that leaves a move within the tolerance, or else NaN."""
    nearest, least = np.nan, tolerance
    for ratio in ratios:
        miss = abs(math.log(ratio) - abs(net))
        if miss < least:
            nearest, least = ratio ** np.sign(net), miss
    return nearest


@njit(cache=True)
def _outside(bar: tuple[np.ndarray, ...], row: int) -> bool:
    """Whether a close lies far outside its own day's range."""
    close, high, low = bar[0][row], bar[1][row], bar[2][row]
    return 0 < low <= high < np.inf and not low / _NOTICED < close < high * _NOTICED


@njit(cache=True, error_model="numpy")
def _judge(
    jump: np.record,
    bar: tuple[np.ndarray, ...],
    sigma: float,
    shares: float,
    halted: bool,
    confirmed: bool,
    repeated: bool,
) -> None:
    """Give a large move its kind, action and step. One on heavy trading is left with none."""
    row, net, activity = jump.row, jump.net, jump.activity
    tolerance = min(3.5 * sigma, 0.15)
    ratio, common = _ratio(net, _SIMPLE, tolerance), _ratio(net, _COMMON, tolerance)
    ratio = common if common > 0 and abs(net) > _ALWAYS_LARGE else ratio
    outside = len(bar[1]) > 0 and _outside(bar, row) and not _outside(bar, row - 1)
    tenfold = abs(math.log10(ratio) - round(math.log10(ratio))) < 1e-9 if ratio > 0 else False
    if outside and not (tenfold or bar[2][row] <= bar[0][row] / ratio <= bar[1][row]):
        ratio = np.nan
    # A fault moves the whole bar, while news also widens the day's range.
    wild = len(bar[1]) > 0 and abs(net) / 2 < math.log(bar[1][row] / bar[2][row]) < np.inf
    if outside or repeated or not _IMPOSSIBLE_FALL < net < _IMPOSSIBLE_RISE:
        false = True
    elif (halted and net < 0) or (wild and not (tenfold and not activity >= _QUIET)):
        false = False
    elif math.isnan(activity):
        close_to = min(2.5 * sigma, 0.06)
        simple = _ratio(net, _COMMON, close_to) > 0 or _ratio(net, _UNLIKE_A_CRASH, close_to) > 0
        false = tenfold or (not confirmed and (simple or net > _ALWAYS_LARGE))
    elif activity < _QUIET:
        # A deep fall shrinks the money traded, however many shares change hands.
        false = ratio > 0 or shares < _HEAVY
    elif net > math.log(3):
        # The greater a real rise, the heavier its trading.
        false = activity < 2 * math.exp(net)
    else:
        # A split may fall on a busy day.
        false = activity < _BUSY and _ratio(net, _COMMON, min(2 * sigma, 0.05)) > 0
    if false:
        jump.kind = TICK if outside else SPLIT if ratio > 0 else UNEXPLAINED
        jump.action, jump.step = (MENDED, ratio) if ratio > 0 else (LEFT_OUT, math.exp(net))
    elif not activity >= _QUIET and not confirmed:
        jump.kind = UNEXPLAINED


@njit(cache=True, error_model="numpy")
def _settle_volume(jump: np.record, shares: float) -> None:
    """Keep the money traded, unless it is clearly the number of shares that stayed as it was."""
    size = abs(math.log(jump.step))
    unmoved = abs(math.log(shares)) < abs(math.log(shares * jump.step)) - 1
    if jump.kind == SPLIT and abs(size - math.log(100)) < 0.05 and not shares > 0:
        unmoved = True
    if jump.kind == SPLIT and unmoved and size > _ALWAYS_LARGE:
        jump.kind = UNIT
    if not (unmoved or jump.kind == TICK):
        jump.shares = 1 / jump.step


@njit(cache=True, error_model="numpy")
def _judge_gap(jump: np.record, idle: int, given: float) -> None:
    """A holder bears the move across a halt, but not a move to another firm's price."""
    move, jump.restarts = jump.move, True
    reused = abs(move) > LARGE if idle > 365 else not -math.log(10) < move < math.log(3)
    if abs(math.log(given)) > math.log(_NOTICED):
        jump.kind, jump.action, jump.step = SPLIT, MENDED, given
    elif reused and not given > 0:
        jump.kind, jump.action, jump.step = REUSED, LEFT_OUT, math.exp(move)
    elif abs(move) > LARGE:
        jump.kind = GAP


@njit(cache=True)
def _repeats(earlier: np.ndarray, jump: np.record, sigma: float) -> bool:
    """Whether the close goes back to a false level that it left within the last month."""
    for old in earlier[-_WEEK:]:
        if old.undone and jump.row - old.end <= _MONTH and abs(jump.net - old.net) < 4 * sigma:
            return True
    return False


@njit(cache=True, error_model="numpy")
def _undoes(earlier: np.ndarray, back: np.record, sigma: float) -> bool:
    """Whether `back` is a return to the level before an earlier jump, which then ends with it."""
    for at in range(len(earlier) - 1, -1, -1):
        jump = earlier[at]
        bars, size = back.row - jump.row, min(abs(jump.move), abs(back.move))
        if bars > _QUARTER:
            break
        if jump.undone or jump.restarts or jump.kind == ADJUSTMENT:
            continue
        miss = abs(jump.move + back.move)
        if jump.action != KEPT:
            undone = miss < (size / 2 if bars <= _WEEK else min(5 * sigma, size / 2))
        else:
            loud = jump.activity >= _HEAVY or min(jump.activity, back.activity) >= _QUIET
            large = max(abs(jump.move), abs(back.move)) > _large(sigma)
            undone = bars <= _WEEK and large and not loud and miss < min(5 * sigma, size / 4)
        if undone:
            if jump.action == KEPT:
                jump.step = math.exp(jump.net)
            jump.undone, jump.end = True, back.row
            return True
    return False
