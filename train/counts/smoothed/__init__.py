"""The `smoothed` learner: partial low-rank smoothing (Falahatgar et al. 2020) of successor counts in bands of lags.

`band_counts` counts the pairs, `factorization` fits their low-rank model, `discounting` interpolates between the
two, `lag_bands` weights the bands for a discount factor, and `model` combines these into rows of the SR.
"""
