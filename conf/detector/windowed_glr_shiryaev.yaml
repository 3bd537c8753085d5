_target_: quicksense.detectors.windowed_glr_shiryaev
p: ${scenario.p}
window: 64
