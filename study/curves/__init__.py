"""Learning curves: the quality of induced word categories as a function of the amount of text.

A cell of a curve is one combination of a document group and a sample size. Every method is evaluated in every cell.
"""
