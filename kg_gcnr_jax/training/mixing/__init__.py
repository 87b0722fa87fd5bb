"""Fits the mix and the calibration, once the scores are trained."""
