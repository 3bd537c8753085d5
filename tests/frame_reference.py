"""The points of the thesis's Tables 4.1 to 4.4 and other exact costs, over all 2500 samples."""

from typing import NamedTuple


class Row(NamedTuple):
    snr_db: float
    p: float
    t_se: int
    t_tr: int
    threshold: float
    gc: float
    best_gc: float
    """The least of any point. Where the threshold is 3.5 it is held there."""


ROWS = [
    Row(0, 0.003, 12, 17, 3.5, 130.86, 130.23),
    Row(5, 0.003, 4, 17, 3.5, 85.68, 85.68),
    Row(10, 0.003, 2, 14, 3.5, 68.16, 67.75),
    Row(20, 0.003, 1, 14, 3.5, 56.70, 56.39),
    Row(5, 0.001, 4, 35, 3.5, 59.16, 58.99),
    Row(5, 0.005, 4, 12, 3.5, 102.43, 102.29),
    Row(5, 0.007, 4, 9, 3.5, 114.61, 114.40),
    Row(5, 0.01, 4, 9, 3.5, 128.35, 127.80),
    Row(0, 0.003, 9, 30, 0.41, 115.25, 114.98),
    Row(5, 0.003, 3, 17, 0.82, 78.68, 78.60),
    Row(10, 0.003, 2, 17, 1.12, 65.73, 65.61),
    Row(15, 0.003, 1, 14, 1.33, 59.25, 59.09),
    Row(5, 0.001, 3, 32, 1.33, 55.43, 55.34),
    Row(5, 0.007, 3, 12, 0.3, 104.49, 104.34),
    Row(5, 0.01, 3, 9, 0.2, 116.84, 116.84),
]
FLOORS = [
    (5, 0.003, 65.34),
    (0, 0.003, 92.92),
    (-5, 0.003, 144.92),
    (10, 0.003, 54.07),
    (5, 0.001, 43.49),
]
"""The SNR, p and the least cost of any radio, from an independent backward induction."""


def least_blind_cost(p, horizon=2500):
    """By following P(on) a sample at a time, and transmitting wherever that costs less."""
    on, cost = 0.0, 0.0
    for _ in range(horizon):
        cost += min(0.5 * on, 0.14 * (1 - on))
        on += p * (1 - 2 * on)
    return cost
