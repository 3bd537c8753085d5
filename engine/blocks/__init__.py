"""Detection from a fixed number of samples: scenarios, calibration, theory and ROC curves."""
