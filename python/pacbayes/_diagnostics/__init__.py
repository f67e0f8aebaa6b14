"""How well a model fits some rows, and what is wrong with it.

sample    a bounded sample of rows, taken during a pass
answers   what a model says of each row
scores    the figures of those answers, and the points of their plots
findings  faults that the points show, with their remedies
checks    all that, of a sample of a fit's own rows
opening   the sections that lead every summary
"""
