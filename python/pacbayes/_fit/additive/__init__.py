"""Additive models, in two steps: learn a design from an overview of the rows, and solve it.

priors    a design's terms as the solver's blocks
search    the terms of a model without a formula
model     the solved design: predictions, intervals and merging
effects   one term's effect
summary   the description of a model
"""
