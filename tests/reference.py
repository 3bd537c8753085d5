"""Reference values at the thresholds of Table 3.2 of Chede's thesis, with a horizon of 1000.

CUSUM and Shiryaev rows come from their Markov chains and are exact to about 0.02%. The others come
from an independent plain simulation, with the standard error given.
"""

from typing import NamedTuple

from quicksense import detectors, engine


def built_in(name, snr_db=0, p=0.005):
    design = {
        "cusum": {"snr_db": snr_db},
        "shiryaev": {"snr_db": snr_db, "p": p},
        "glr_cusum": {},
    }
    return getattr(detectors, name)(**design.get(name, {"p": p}))


class Row(NamedTuple):
    name: str
    p: float
    snr_db: float
    threshold: float
    dd: float
    dfa: float
    gp: float
    gp_se: float
    best_threshold: float
    best_gp: float

    @property
    def detector(self):
        return built_in(self.name, self.snr_db, self.p)

    @property
    def scenario(self):
        return engine.Appearance(snr_db=self.snr_db, p=self.p, horizon=1000)

    def __str__(self):
        return f"{self.name}-p{self.p}-{self.snr_db}dB"


ROWS = [
    Row("cusum", 0.005, -10, 0.4516, 5.4347, 158.7179, 24.9378, 0, 0.46, 24.9361),
    Row("cusum", 0.005, -5, 1.8248, 13.6872, 104.6975, 21.5012, 0, 1.85, 21.499),
    Row("cusum", 0.005, 0, 4.8819, 14.1187, 19.6058, 9.8042, 0, 5.12, 9.7541),
    Row("cusum", 0.005, 5, 7.9771, 5.902, 1.278, 3.1299, 0, 7.4, 3.0911),
    Row("shiryaev", 0.005, -10, 52.2811, 5.3095, 153.2337, 24.1075, 0, 61, 24.0591),
    Row("shiryaev", 0.005, -5, 171.9072, 16.2481, 92.0474, 21.0107, 0, 151, 20.9739),
    Row("shiryaev", 0.005, 0, 966.7053, 14.2622, 18.0142, 9.6531, 0, 1140, 9.6315),
    Row("shiryaev", 0.005, 5, 4436.7, 5.5798, 2.047, 3.0765, 0, 4020, 3.0752),
    Row("glr_cusum", 0.005, -10, 1.6521, 4.368, 164.4486, 25.2068, 0.0181, 1.72, 25.2046),
    Row("glr_cusum", 0.005, -5, 2.9753, 13.5072, 112.6909, 22.5303, 0.0162, 2.86, 22.4852),
    Row("glr_cusum", 0.005, 0, 6.3437, 17.5189, 10.6297, 10.2476, 0.0067, 5.86, 10.0822),
    Row("glr_cusum", 0.005, 5, 7.9771, 5.6504, 2.403, 3.1616, 0.003, 7.98, 3.1616),
    Row("lc_glr_shiryaev", 0.005, -10, 117.819, 8.4309, 143.5616, 24.3141, 0.0983, 96.5, 24.2108),
    Row("lc_glr_shiryaev", 0.005, -5, 258.0862, 11.4166, 114.7231, 21.7695, 0.0912, 285, 21.7431),
    Row("lc_glr_shiryaev", 0.005, 0, 6017.4, 17.0308, 15.9307, 10.7457, 0.0406, 4930, 10.7263),
    Row("lc_glr_shiryaev", 0.005, 5, 33839, 6.2228, 2.5938, 3.4745, 0.0171, 33800, 3.4745),
    Row("m_shiryaev", 0.005, -10, 57.4652, 4.899, 155.5533, 24.227, 0.0393, 70.2, 24.1876),
    Row("m_shiryaev", 0.005, -5, 258.0862, 16.0759, 95.6068, 21.4229, 0.0332, 211, 21.371),
    Row("m_shiryaev", 0.005, 0, 3271.2, 16.2489, 17.0588, 10.5127, 0.0163, 2960, 10.5033),
    Row("m_shiryaev", 0.005, 5, 33839, 6.4387, 2.0284, 3.5033, 0.0062, 27700, 3.4961),
    Row("cusum", 0.05, -10, 0.0179, 0.4735, 16.078, 2.4877, 0, 0.00401, 2.4823),
    Row("cusum", 0.05, -5, 0.1317, 0.7486, 14.9038, 2.4608, 0, 0.0547, 2.4459),
    Row("cusum", 0.05, 0, 0.5987, 1.2617, 11.7685, 2.2785, 0, 0.523, 2.2758),
    Row("cusum", 0.05, 5, 1.9684, 2.0125, 4.2394, 1.5998, 0, 2.15, 1.5955),
    Row("shiryaev", 0.05, -10, 5.4419, 0.767, 14.4882, 2.4119, 0, 4.32, 2.4018),
    Row("shiryaev", 0.05, -5, 6.0174, 1.0062, 13.6102, 2.4085, 0, 4.32, 2.3837),
    Row("shiryaev", 0.05, 0, 6.7289, 1.2974, 11.3576, 2.2388, 0, 6.13, 2.2372),
    Row("shiryaev", 0.05, 5, 22.0537, 2.2087, 3.3991, 1.5802, 0, 20.8, 1.5799),
    Row("glr_cusum", 0.05, -10, 0.0179, 0.442, 16.1616, 2.4836, 0.0018, 0.00804, 2.481),
    Row("glr_cusum", 0.05, -5, 0.1838, 0.8118, 14.7402, 2.4695, 0.0018, 0.0826, 2.4477),
    Row("glr_cusum", 0.05, 0, 0.6471, 1.3001, 11.6376, 2.2793, 0.0017, 0.53, 2.274),
    Row("glr_cusum", 0.05, 5, 1.9684, 1.8759, 4.7346, 1.6008, 0.0012, 2.31, 1.5874),
    Row("lc_glr_shiryaev", 0.05, -10, 6.5786, 0.7824, 14.4942, 2.4204, 0.0025, 5.39, 2.4071),
    Row("lc_glr_shiryaev", 0.05, -5, 9.3193, 1.1364, 13.3454, 2.4366, 0.0024, 5.11, 2.3887),
    Row("lc_glr_shiryaev", 0.05, 0, 10.383, 0.9832, 12.9235, 2.3009, 0.0024, 10.4, 2.3009),
    Row("lc_glr_shiryaev", 0.05, 5, 70.7107, 1.9806, 5.4928, 1.7593, 0.0018, 95.4, 1.752),
    Row("m_shiryaev", 0.05, -10, 5.4419, 0.6855, 14.811, 2.4163, 0.0039, 4.46, 2.4107),
    Row("m_shiryaev", 0.05, -5, 5.315, 0.6151, 14.8545, 2.3872, 0.0039, 5.32, 2.3872),
    Row("m_shiryaev", 0.05, 0, 9.2552, 0.9535, 13.0087, 2.298, 0.0038, 9.26, 2.298),
    Row("m_shiryaev", 0.05, 5, 62.3929, 2.0557, 5.1454, 1.7482, 0.0027, 69, 1.7463),
]
NAMES = list(dict.fromkeys(row.name for row in ROWS))
EXACT_ROWS = [row for row in ROWS if row.gp_se == 0]


def find(name, snr_db, p=0.005):
    return next(row for row in ROWS if (row.name, row.snr_db, row.p) == (name, snr_db, p))
