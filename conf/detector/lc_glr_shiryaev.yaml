_target_: quicksense.detectors.lc_glr_shiryaev
p: ${scenario.p}
